"""The one reader of TDI, for signal lists, recordings, replays, masking and examples.

`syntax` turns text into tokens and calls. From those, `requests` tells what a request is and what
its shape is, and `reads` decides whether it may be sent. `wrappers` takes off what client libraries
add, and `state` tells what an expression means on its connection. It is no parser, since it must
also read text that is cut short or mistyped, and only a server can say what is valid.
"""
