/*
 * Talking to the processes of a container whose state has no "protocol" key.  The release that
 * created it sent raw structs instead of frames, and its monitor and waiting init still do.
 *
 * Only what `start` and `exec` need is here.  The other commands send no message.
 */
#pragma once

#include <stddef.h>

#include "base/error.h"
#include "protocol/frame.h"
#include "protocol/run.h"

/* Sends MESSAGE_PROCEED to a waiting init, or MESSAGE_STARTED or MESSAGE_LISTENER to a monitor. */
int unframed_send(int fd, enum message_type type, int passed_fd, struct error *err);

/* Announces an exec to a monitor, which can enforce only its timeout and its memory limit. */
int unframed_announce_exec(int fd, const struct exec_announcement *exec, struct error *err);

/* Translates a packet from an init that is being started.  A failure is returned as an error. */
int unframed_unpack(const void *packet, size_t size, struct message *message, struct error *err);
