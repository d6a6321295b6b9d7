/*
 * Sizes the kernel's socket buffers of TCP connections.
 *
 * These buffers are nearly all the memory that the gateway uses, and they are not charged to the
 * container's cgroup.  So a connection starts in the smallest tier, and moves up after enough
 * traffic if a larger tier has a free slot.
 */
#pragma once

#include "cmd/sbx-egress/connection.h"

/*
 * Makes a socket advertise a small first window, with a window scale that lets it grow later.  Call
 * it before connect(2) or listen(2).
 */
void buffers_before_handshake(int fd);

/* Sets the buffer sizes of the connection's tier on `fd`, which is one of its two sockets. */
void buffers_apply_tier(const struct connection *c, int fd);

/*
 * Enlarges the receive buffer of the workload's side, so that a whole request head or TLS hello
 * fits.  `queued` is how many of its bytes have arrived.
 */
void buffers_fit_head(const struct connection *c, size_t queued);

/* Returns the chunk size for pump_step() that suits the connection's tier. */
size_t buffers_chunk_size(const struct connection *c);

/* Moves an open connection to the largest tier that its traffic and the free slots allow. */
void buffers_promote(struct connection *c);

/*
 * Enlarges the outside send buffer once the workload has exited.  The workload's last bytes can
 * then move there, and the kernel sends them even after the gateway exits.
 */
void buffers_before_exit(const struct connection *c);

/* Frees the connection's slot in its tier. */
void buffers_release(const struct connection *c);
