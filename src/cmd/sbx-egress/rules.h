/* Replaces the gateway's rules while it runs, at the request of the runtime that started it. */
#pragma once

#include "cmd/sbx-egress/gateway.h"

/* Starts to serve MESSAGE_RULES and MESSAGE_UDP_SOCKET on GATEWAY_READY_FD. */
void rules_accept_changes(struct gateway *g);
