#include "launch/helper.h"

#include <fcntl.h>
#include <unistd.h>

#include "kernel/fds.h"
#include "kernel/process.h"
#include "protocol/message.h"

/* On failure, `fds` holds open copies. */
static int execute(const char *const *argv, int *fds, int count, int error_index, struct error *err)
{
	/* Copy every descriptor above the range first, so that dup2() overwrites none. */
	for (int i = 0; i < count; i++)
		if ((fds[i] = fcntl(fds[i], F_DUPFD_CLOEXEC, count)) < 0)
			return error_sys(err, "pass a descriptor on");
	for (int i = 0; i < count; i++)
		if (dup2(fds[i], i) < 0)
			return error_sys(err, "pass a descriptor on");
	TRY(fds_close_from(count, &fds[error_index], 1, err));
	setsid();
	process_reset_signals();

	/* The environment is passed on, since it may configure the resolver, TLS or a sanitizer. */
	execv(argv[0], (char *const *)argv);
	error_sys(err, "run %s", argv[0]);
	if (err->code == ENOENT)
		return error_add(err, "an allow-list needs it: build the runtime with libnftables, "
				      "libevent and OpenSSL, and install it again");
	return error_add(err, "install it with the runtime");
}

void helper_execute(const char *const *argv, int *fds, int count, int error_index)
{
	struct error err = { 0 };

	execute(argv, fds, count, error_index, &err);
	message_send_error(CHANNEL(fds[error_index]), &err);
	_exit(1);
}
