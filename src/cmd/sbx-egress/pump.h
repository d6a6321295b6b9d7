/*
 * Copies bytes in one direction between two sockets.
 *
 * The fast method is splice(2) through a pipe.  Pipe buffers count against a per-user quota, so
 * most connections use recv(2) and send(2), which keep no bytes in the gateway.
 */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

struct pump {
	int pipe_fds[2];    /* -1 until the first splice */
	size_t in_pipe;     /* bytes that were read but not yet written */
	uint64_t allowance; /* how many more bytes may be read */
	uint64_t forwarded; /* bytes written so far */
	bool ended;         /* the source has reached end of file */
};

/* The result of one non-blocking step.  After STEP_PROGRESS, another step may do more. */
enum step { STEP_FAILED = -1, STEP_BLOCKED, STEP_PROGRESS };

/*
 * Forwards some bytes, or shuts `to_fd` down for writing at end of file.  A `chunk_size` of up to
 * 64 KiB is the most that is copied, and a larger one selects splice(2).
 */
enum step pump_step(struct pump *pump, int from_fd, int to_fd, size_t chunk_size);

/* Closes the pump's pipe, if it has one. */
void pump_close(struct pump *pump);
