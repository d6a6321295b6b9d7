#include "launch/broker.h"

#include <fcntl.h>
#include <signal.h>
#include <sys/stat.h>

#include "base/cleanup.h"
#include "base/clock.h"
#include "base/poll.h"
#include "base/text.h"
#include "kernel/libexec.h"
#include "kernel/process.h"
#include "kernel/unixsock.h"
#include "launch/helper.h"
#include "protocol/broker.h"

#define PROGRAM "sbx-broker"

enum { ANSWER_TIMEOUT_S = 20 };

const struct secret_value *secret_value_find(const secret_values *values, const char *label)
{
	LIST_EACH(value, *values)
		if (text_equal(value->label, label))
			return value;
	return NULL;
}

void secret_values_close(secret_values *values)
{
	LIST_EACH(value, *values)
		fd_drop(&value->fd);
	*values = (secret_values){ 0 };
}

/* Sets *fd to a new descriptor of a secret's value. */
static int open_value(const struct secret *secret, const secret_values *values, int *fd,
		      struct error *err)
{
	AUTO_ARENA struct arena arena = { 0 };
	const char *label = secret_label(&arena, secret);
	struct stat st;

	if (secret->file) {
		*fd = open(secret->file, O_RDONLY | O_NONBLOCK | O_NOCTTY | O_CLOEXEC);
		if (*fd < 0 || fstat(*fd, &st) < 0)
			return error_sys(err, "the secret %.200s: open %s", label, secret->file);
		if (!S_ISREG(st.st_mode))
			return error_set(err, EINVAL, "the secret %.200s: %s is not a regular file",
					 label, secret->file);
		return 0;
	}
	const struct secret_value *value = secret_value_find(values, label);
	if (!value)
		return error_set(
			err, ENOENT, "the secret %.200s: it has no value%s", label,
			secret->name ?
				"; export that variable, and pass it through sudo with --preserve-env=NAME" :
				"");
	*fd = fcntl(value->fd, F_DUPFD_CLOEXEC, 0);
	return *fd < 0 ? error_sys(err, "the secret %.200s", label) : 0;
}

/* Opens every value before it sends anything, so that a failure leaves the broker as it was. */
static int send_rules(int socket_fd, const struct egress *egress, const secret_values *values,
		      struct error *err)
{
	int fds[SECRET_MAX_COUNT] = { [0 ... SECRET_MAX_COUNT - 1] = -1 };
	int result = egress_check(egress, err);

	for (size_t i = 0; result == 0 && i < egress->secrets.count; i++)
		result = open_value(&egress->secrets.items[i], values, &fds[i], err);
	if (result == 0)
		result = message_send_object(CHANNEL(socket_fd), MESSAGE_BROKER_RULES,
					     &egress_schema, egress, err);
	for (size_t i = 0; result == 0 && i < egress->secrets.count; i++)
		result = message_send(CHANNEL(socket_fd), MESSAGE_SECRET, 0, fds[i], err);
	ARRAY_EACH(fd, fds)
		fd_drop(fd);
	/* A broker that has gone may have left the reason, which expect() then reads. */
	return result == -EPIPE || result == -ECONNRESET ? 0 : result;
}

static int expect(int socket_fd, enum message_type type, struct message *message, struct error *err)
{
	if (!poll_readable(socket_fd, clock_now_ms() + ANSWER_TIMEOUT_S * INT64_C(1000)))
		return error_set(err, ETIMEDOUT, PROGRAM " gave no answer in %d s",
				 ANSWER_TIMEOUT_S);

	int result = message_expect(CHANNEL(socket_fd), type, message, err);
	/* A peer that closes with messages unread causes a reset, which precedes what it sent. */
	if (result == -EPIPE)
		result = message_expect(CHANNEL(socket_fd), type, message, err);
	return result == -EPIPE ? error_set(err, ECHILD, PROGRAM " has ended") : result;
}

static int fork_broker(struct arena *arena, struct broker_handle *handle, struct error *err)
{
	const char *argv[] = { libexec_path(arena, PROGRAM), NULL };
	AUTO_FD int null_fd = open("/dev/null", O_RDWR | O_CLOEXEC);
	AUTO_FD int runtime_fd = -1, gateway_fd = -1;

	if (null_fd < 0)
		return error_sys(err, "open /dev/null");
	TRY(unixsock_pair(&handle->socket_fd, &runtime_fd, err));
	TRY(unixsock_pair(&handle->gateway_fd, &gateway_fd, err));

	pid_t pid = process_fork(0, -1 /* cgroup_fd */, &handle->pidfd, err);
	if (pid == 0)
		helper_execute(argv, (int[]){ null_fd, null_fd, null_fd, runtime_fd, gateway_fd },
			       BROKER_FDS_END, BROKER_RUNTIME_FD);
	return pid < 0 ? pid : 0;
}

int broker_start(struct arena *arena, const struct egress *egress, const secret_values *values,
		 struct broker_handle *handle, struct file_text trust[TRUST_FILES],
		 struct error *err)
{
	AUTO_MESSAGE(message);

	TRY(fork_broker(arena, handle, err));
	TRY(send_rules(handle->socket_fd, egress, values, err));
	for (enum trust_file file = 0; file < TRUST_FILES; file++) {
		TRY(expect(handle->socket_fd, MESSAGE_TRUST_FILE, &message, err));
		TRY(message_body(arena, &message, &trust[file], err));
	}
	return expect(handle->socket_fd, MESSAGE_READY, &message, err);
}

int broker_set_rules(const struct broker_handle *handle, const struct egress *egress,
		     const secret_values *values, struct error *err)
{
	AUTO_MESSAGE(message);

	TRY(send_rules(handle->socket_fd, egress, values, err));
	return expect(handle->socket_fd, MESSAGE_READY, &message, err);
}

void broker_reap(struct broker_handle *handle)
{
	if (handle->pidfd >= 0) {
		process_signal(handle->pidfd, SIGKILL, &(struct error){ 0 });
		process_reap(handle->pidfd, &(struct error){ 0 });
	}
	broker_close(handle);
}

void broker_close(struct broker_handle *handle)
{
	fd_drop(&handle->pidfd);
	fd_drop(&handle->socket_fd);
	fd_drop(&handle->gateway_fd);
}
