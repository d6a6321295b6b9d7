/*
 * The protocol of the VM server, the process in a microVM's jail that communicates with the guest.
 *
 * A client sends packets of one int32_t, some with a descriptor attached by SCM_RIGHTS:
 *
 *     the flags CLIENT_*                         a file that holds the runner spec
 *     three packets, whose values are ignored    stdin, stdout and stderr
 *     one more for each of the last two flags    the descriptor that the flag names
 *     any number of signal numbers
 *
 * The server replies once, with a struct frame_exit, which says how the guest process ended.
 *
 * A request for a new memory limit is instead one struct limit_request.  Its reply has a `text` if
 * the limit is refused.
 */
#pragma once

#include "microvm/link.h"

/* The server's socket.  Keep the path: after an upgrade, new clients connect to old servers. */
#define SERVER_SOCKET_DIR "/run"
#define SERVER_SOCKET "microvm"

enum {
	CLIENT_TERMINAL = 1 << 0, /* the process has a terminal */
	CLIENT_EXTRA = 1 << 1,    /* it has a descriptor 3 */
	CLIENT_LINK = 1 << 2,     /* it is a supervised exec, with a protocol/command_link.h */
};

enum { CLIENT_RESIZED = -1 }; /* sent in place of a signal number when the terminal is resized */

struct limit_request {
	int32_t flags;  /* 0 */
	uint32_t pages; /* see FRAME_LIMIT */
};

/*
 * Changes the memory limit inside a VM.  root_fd is the root of its jail.  The guest applies the
 * limit before any input that is sent afterwards, or else ends.
 */
int microvm_limit_memory(int root_fd, uint64_t bytes, struct error *err);
