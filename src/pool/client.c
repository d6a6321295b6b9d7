#include "pool/client.h"

#include <stdlib.h>
#include <sys/param.h>
#include <unistd.h>

#include "base/text.h"

#define BYTE_ORDER_MARK "\xef\xbb\xbf"

enum { READ_BYTES = 65536 };

struct client *client_new(int in_fd, int out_fd, struct observer *observer)
{
	struct client *client = malloc(sizeof *client);

	if (!client)
		abort();
	*client = (struct client){ in_fd, out_fd, observer };
	TAILQ_INIT(&client->jobs);
	return client;
}

static void drop_first_job(struct client *client, struct pool *pool)
{
	struct job *job = TAILQ_FIRST(&client->jobs);

	TAILQ_REMOVE(&client->jobs, job, in_client);
	pool_free_job(pool, job);
	client->written = 0;
}

void client_free(struct client *client, struct pool *pool)
{
	while (!TAILQ_EMPTY(&client->jobs))
		drop_first_job(client, pool);
	free(client->buffer);
	free(client);
}

static bool has_room(const struct client *client)
{
	size_t count = 0, bytes = 0;
	const struct job *job;

	TAILQ_FOREACH(job, &client->jobs, in_client) {
		if (job->state == JOB_WAITING)
			return false;
		count++;
		bytes += job->size;
	}
	return count < CLIENT_MAX_PENDING && bytes < CLIENT_MAX_PENDING_BYTES;
}

static bool is_blank(const char *line, size_t size)
{
	size_t mark = strlen(BYTE_ORDER_MARK);
	size_t at = size >= mark && memcmp(line, BYTE_ORDER_MARK, mark) == 0 ? mark : 0;

	while (at < size && (line[at] == ' ' || line[at] == '\t' || line[at] == '\r'))
		at++;
	return at == size;
}

/*
 * Finds the end of the next line, and returns whether it is complete.  The input's last line needs
 * no newline.
 */
static bool scan_line(struct client *client)
{
	const char *newline = client->scanned == client->end ?
				      NULL :
				      memchr(client->buffer + client->scanned, '\n',
					     client->end - client->scanned);

	client->scanned = newline ? (size_t)(newline - client->buffer) : client->end;
	if (client->scanned - client->start > REQUEST_MAX_BYTES) {
		client->overlong = true;
		client->start = client->scanned;
	}
	return newline ||
	       (client->input_ended && (client->start < client->end || client->overlong));
}

bool client_submit(struct client *client, struct pool *pool)
{
	if (!scan_line(client) || !has_room(client))
		return false;

	const char *line = client->overlong ? NULL : client->buffer + client->start;
	size_t size = client->scanned - client->start;
	client->lines++;
	if (!line || !is_blank(line, size)) {
		struct job *job = pool_submit(pool, line, size, client->lines);
		TAILQ_INSERT_TAIL(&client->jobs, job, in_client);
	}

	client->overlong = false;
	client->start = client->scanned = MIN(client->scanned + 1, client->end);
	/* Free a buffer that a long line has enlarged, once it is empty. */
	if (client->start == client->end && client->room > READ_BYTES) {
		free(client->buffer);
		client->buffer = NULL;
		client->room = client->start = client->scanned = client->end = 0;
	}
	return true;
}

static const struct job *due_answer(const struct client *client)
{
	const struct job *job = TAILQ_FIRST(&client->jobs);
	return job && job->state == JOB_ANSWERED ? job : NULL;
}

void client_pollfds(const struct client *client, struct pollfd pollfds[static 2])
{
	bool needs_input = !client->input_ended && client->scanned == client->end;

	pollfds[0] =
		(struct pollfd){ needs_input && has_room(client) ? client->in_fd : -1, POLLIN };
	pollfds[1] = (struct pollfd){ client->out_fd, due_answer(client) ? POLLOUT : 0 };
}

static void grow_buffer(struct client *client)
{
	if (client->start) {
		client->end -= client->start;
		client->scanned -= client->start;
		memmove(client->buffer, client->buffer + client->start, client->end);
		client->start = 0;
	}
	if (client->end < client->room)
		return;
	client->room = MIN(MAX(client->room * 2, READ_BYTES), REQUEST_MAX_BYTES + READ_BYTES);
	client->buffer = realloc(client->buffer, client->room);
	if (!client->buffer)
		abort();
}

int client_read(struct client *client, struct error *err)
{
	grow_buffer(client);

	ssize_t got = read(client->in_fd, client->buffer + client->end,
			   MIN(client->room - client->end, READ_BYTES));
	if (got < 0)
		return errno == EAGAIN || errno == EINTR ? 0 : error_sys(err, "read the requests");
	client->end += (size_t)got;
	client->input_ended = got == 0;
	return 0;
}

int client_write(struct client *client, struct pool *pool, struct error *err)
{
	for (const struct job *job; (job = due_answer(client));) {
		ssize_t put = write(client->out_fd, job->answer + client->written,
				    job->size - client->written);
		if (put < 0)
			return errno == EAGAIN || errno == EINTR ? 0 :
								   error_sys(err, "write a result");
		client->written += (size_t)put;
		if (client->written < job->size)
			continue;
		if (client->observer)
			client->observer->answered(client->observer, job->verdict);
		drop_first_job(client, pool);
	}
	return 0;
}

bool client_is_done(const struct client *client)
{
	return client->input_ended && client->start == client->end && !client->overlong &&
	       TAILQ_EMPTY(&client->jobs);
}
