#include "pool/worker.h"

#include "base/cleanup.h"
#include "pool/runs.h"
#include "protocol/message.h"

/* Receives the request's line, and before that perhaps the file of expected.h. */
static int receive_line(struct job_sandbox *box, struct file_text *line, int *expected_fd,
			struct error *err)
{
	struct channel server = { box->server_fd };
	AUTO_MESSAGE(message);

	TRY(job_sandbox_wait_for_server(box, err));
	TRY(message_receive(server, &message, err));
	if (message.type == MESSAGE_EXPECTED) {
		*expected_fd = fd_take(&message.fd);
		TRY(message_receive(server, &message, err));
	}
	if (message.type != MESSAGE_REQUEST)
		return error_set(err, EPIPE, "the server has hung up");
	return message_body(box->config->rt->arena, &message, line, err);
}

static int serve(struct job_sandbox *box, enum language language, struct error *err)
{
	const struct pool_config *config = box->config;
	AUTO_FD int expected_fd = -1;
	struct file_text line = { 0 };
	struct answer answer = { 0 };
	struct request request;

	if (language != LANGUAGE_NONE)
		TRY(job_sandbox_open_warm(box, language, err));
	TRY(message_send(CHANNEL(box->server_fd), MESSAGE_READY, 0, -1 /* no fd */, err));
	TRY(receive_line(box, &line, &expected_fd, err));
	TRY(request_parse(config->rt->arena, &config->bounds, line.data, line.size, &request, err));
	TRY(runs_perform(box, &request, expected_fd, &answer, err));

	/*
	 * A short answer does not wait for the sandbox's removal.  A long one waits for its reader.
	 */
	if (answer_is_long(&answer))
		job_sandbox_close(box);
	return answer_send(box->server_fd, &request, line.size, &answer, err);
}

void worker_run(const struct pool_config *config, enum language language, int server_fd,
		int owner_fd)
{
	struct job_sandbox box = { config, server_fd, owner_fd };
	struct error err;

	int result = serve(&box, language, &err);
	job_sandbox_close(&box);
	if (result < 0)
		message_send_error(CHANNEL(server_fd), &err);
}
