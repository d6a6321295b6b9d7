/* The event loop that connects clients to a pool of waiting sandboxes (pool.h). */
#pragma once

#include "pool/client.h"

enum { SERVICE_MAX_CLIENTS = 512 };

/* Answers the lines of one file, to its end. */
int service_run_file(struct pool *pool, int in_fd, int out_fd, struct observer *observer,
		     struct error *err);

/*
 * Answers the clients of a socket at `path`, and removes the socket at the end.  Returns at SIGINT,
 * SIGTERM or SIGHUP, or when the pipe parent_pipe_fd, which may be -1, has no writers left.
 *
 * A connection that starts with a frame (protocol/frame.h) in place of a line is not the pool's. It
 * is passed on to the socket frames_fd, with MESSAGE_PROCEED.
 */
int service_run_socket(struct pool *pool, const char *path, int parent_pipe_fd, int frames_fd,
		       struct error *err);
