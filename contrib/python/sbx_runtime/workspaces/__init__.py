"""Clients of workspaces, which are sandboxes that last.

asynchronous.py and process.py have the implementation, and synchronous.py its blocking form.
"""
