/* The loop that joins clients to a pool. */
#pragma once

#include "pool/client.h"

enum { SERVICE_MAX_CLIENTS = 512 };

/* Answers the lines of one file, to its end. */
int service_run_file(struct pool *pool, int in_fd, int out_fd, struct observer *observer,
		     struct error *err);

/*
 * Answers whoever connects to a socket at `path`, which is there only while we listen.  Ends at
 * SIGINT, SIGTERM or SIGHUP, or when the writers of the pipe parent_pipe_fd have gone, if it is
 * one.
 */
int service_run_socket(struct pool *pool, const char *path, int parent_pipe_fd, struct error *err);
