/*
 * The link to a supervised exec whose processes the host cannot signal, because they are inside a
 * backend, gVisor or a VM.  The link is a pair of SOCK_SEQPACKET sockets, whose far end is
 * descriptor 3 of the exec's runner.  The packets are, in order:
 *
 *     from the host     one byte, with the program's own descriptor 3 if it gets one
 *     from the backend  an int32_t: the program's pid inside, once it has one; or a struct error
 *     from the host     any number of struct link_signal, each answered with an int32_t errno or 0
 *
 * Once the program has ended, an order of signal 0 asks why.  The answer is ENOMEM if a memory
 * limit inside the backend has killed it.
 *
 * If the host closes the link while the program runs, all of the exec's processes are killed.
 * The host trusts no packet from the backend.
 */
#pragma once

#include <stdint.h>

struct link_signal {
	int32_t signal;
	int32_t all; /* for all that the exec has started, and not only its process group */
};
