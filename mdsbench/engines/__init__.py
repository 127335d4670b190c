"""Whose code reads and serves. The rest of mdsbench sees only `base.Engine`."""
