/*
 * A session is one connection that the gateway has handed over: a socket to the workload, one to
 * the server, and a link on which the gateway gets the session's byte counts and refusals.
 */
#pragma once

#include <event2/event.h>

#include "cmd/sbx-broker/config.h"

/* Serves the connection that is described on `link_fd`, which this takes ownership of. */
void session_start(struct event_base *events, const struct config *config, int link_fd);

/* Ends the sessions that a new config would give other keys, or another read-only setting. */
void session_end_changed(const struct config *config);
