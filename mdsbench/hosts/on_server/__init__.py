"""Code that is sent to a server and run there, by whichever Python it has from 3.6 on.

It imports only the standard library and its own modules, only reads, and leaves no file.
"""
