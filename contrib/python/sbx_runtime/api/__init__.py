"""`sbx-api`, the HTTP server in front of `sbx-runtime serve`.  docs/http.md describes it.

A request passes through `connection` (deadlines and cancellation), `app` (credentials and routing)
and `admission` (the tenant's quotas), and then reaches a handler as an `exchange.Exchange`.
"""
