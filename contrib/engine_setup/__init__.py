"""The code of contrib/setup-engines and contrib/kubernetes/install-node.

Each engine's module has plan(), which plans a change to one file, and SYSTEMCTL, the arguments with
which systemctl makes the engine read that file, or None.  It may have check_running().
"""
