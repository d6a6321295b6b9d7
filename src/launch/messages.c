/*
 * The launched process's messages to the runtime, which forked it, and to the monitor, which
 * enforces the container's limits from outside.  A failure ends the launch.
 */
#include "base/cleanup.h"
#include "base/clock.h"
#include "base/poll.h"
#include "launch/internal.h"

int child_send_to_monitor(const struct child *c, enum message_type type, int32_t value,
			  int passed_fd, struct error *err)
{
	struct channel monitor = { c->monitor_fd, c->launch->unframed };

	if (monitor.fd >= 0 && message_send(monitor, type, value, passed_fd, err) < 0)
		return error_wrap(err, "reach the container's monitor");
	return 0;
}

int child_start_clocks(struct child *c, struct error *err)
{
	return child_send_to_monitor(c, MESSAGE_STARTED, 0, -1 /* no fd */, err);
}

int child_send_to_runtime(const struct child *c, enum message_type type, int32_t value,
			  int passed_fd, struct error *err)
{
	return message_send(CHANNEL(c->channel_fd), type, value, passed_fd, err);
}

int child_wait_for_proceed(int fd, int *passed_fd, struct error *err)
{
	AUTO_MESSAGE(message);

	TRY(message_expect(CHANNEL(fd), MESSAGE_PROCEED, &message, err));
	if (passed_fd)
		*passed_fd = fd_take(&message.fd);
	return 0;
}

void child_fail(const struct child *c, const struct error *err)
{
	message_send_error(CHANNEL(c->first_fd >= 0 ? c->first_fd : c->channel_fd), err);
	_exit(err->kind == ERROR_CANNOT_EXECUTE && err->code == ENOENT ? 127 : 126);
}

int launch_command_status(int fd, int status)
{
	AUTO_MESSAGE(message);

	/* Read only what has arrived already: the deadline is now. */
	while (poll_readable(fd, clock_now_ms()) &&
	       message_receive(CHANNEL(fd), &message, &(struct error){ 0 }) == 0 &&
	       message.type != MESSAGE_END)
		if (message.type == MESSAGE_EXITED)
			status = message.value;
	return status;
}
