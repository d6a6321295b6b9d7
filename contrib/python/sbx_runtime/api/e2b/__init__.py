"""E2B's API, on workspaces.

`control` and `snapshots` serve the control plane, which takes the key.  `inside` routes the
requests for one sandbox, which take its tokens: to `processes`, `filesystem`, `watch` and `files`
for what E2B's envd serves, to `interpreter`, and to `ports`.
"""
