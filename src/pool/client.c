#include "pool/client.h"

#include <stdlib.h>
#include <sys/param.h>
#include <unistd.h>

#include "base/cleanup.h"
#include "base/clock.h"
#include "base/text.h"

enum { READ_BYTES = POOL_SHORT_REQUEST };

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
	pool->long_requests -= client->is_long;
	free(client->buffer);
	free(client);
}

static bool has_room(const struct client *client, const struct pool *pool)
{
	size_t count = 0, bytes = 0;
	const struct job *job;

	TAILQ_FOREACH(job, &client->jobs, in_client) {
		if (job->state == JOB_WAITING)
			return false;
		count++;
		bytes += job->held;
	}
	return count < CLIENT_MAX_PENDING && bytes < CLIENT_MAX_PENDING_BYTES &&
	       !pool_is_full(pool);
}

static bool is_blank(const char *line, size_t size)
{
	size_t at = text_mark_length(line, size);

	while (at < size && (line[at] == ' ' || line[at] == '\t' || line[at] == '\r'))
		at++;
	return at == size;
}

/*
 * Finds the end of the next line, and returns whether it is complete.  The input's last line needs
 * no newline.
 */
static bool scan_line(struct client *client, size_t max_bytes)
{
	const char *newline = client->scanned == client->end ?
				      NULL :
				      memchr(client->buffer + client->scanned, '\n',
					     client->end - client->scanned);

	client->scanned = newline ? (size_t)(newline - client->buffer) : client->end;
	if (client->scanned - client->start > max_bytes) {
		client->overlong = true;
		client->start = client->scanned;
	}
	return newline ||
	       (client->input_ended && (client->start < client->end || client->overlong));
}

/* Moves the bytes that are still needed to the start of the buffer, and gives it `room` bytes. */
static void resize_buffer(struct client *client, size_t room)
{
	if (client->buffer && client->start) {
		client->end -= client->start;
		client->scanned -= client->start;
		memmove(client->buffer, client->buffer + client->start, client->end);
		client->start = 0;
	}
	client->room = room;
	client->buffer = realloc(client->buffer, room);
	if (!client->buffer)
		abort();
}

static bool is_buffer_full(const struct client *client)
{
	return client->room && client->end - client->start == client->room;
}

/* Enlarges a buffer that an incomplete line has filled, if the pool can take a long request. */
static void grow_buffer(struct client *client, struct pool *pool)
{
	if (!is_buffer_full(client) ||
	    (!client->is_long && pool->long_requests >= POOL_MAX_LONG_REQUESTS))
		return;
	pool->long_requests += !client->is_long;
	client->is_long = true;
	resize_buffer(client, MIN(client->room * 2, pool->config.bounds.max_bytes + READ_BYTES));
}

bool client_submit(struct client *client, struct pool *pool)
{
	bool complete = scan_line(client, pool->config.bounds.max_bytes);

	if (!has_room(client, pool))
		return false;
	if (!complete) {
		grow_buffer(client, pool);
		return false;
	}

	const char *line = client->overlong ? NULL : client->buffer + client->start;
	size_t size = client->scanned - client->start;
	client->lines++;
	if (!line || !is_blank(line, size)) {
		struct job *job = pool_submit(pool, line, size, client->lines);
		TAILQ_INSERT_TAIL(&client->jobs, job, in_client);
	}

	client->overlong = false;
	client->start = client->scanned = MIN(client->scanned + 1, client->end);
	/* What is left came with the last read(), and so fits in a buffer of the usual size. */
	if (client->is_long)
		resize_buffer(client, READ_BYTES);
	pool->long_requests -= client->is_long;
	client->is_long = false;
	return true;
}

static struct job *due_answer(const struct client *client)
{
	struct job *job = TAILQ_FIRST(&client->jobs);
	return job && job->state == JOB_ANSWERED ? job : NULL;
}

struct client_polls client_polls(struct client *client, const struct pool *pool)
{
	const struct job *job = due_answer(client);
	bool writes = job && client->written < job->size;
	bool reads = !client->input_ended && client->scanned == client->end &&
		     !is_buffer_full(client) && has_room(client, pool);

	if (writes || (reads && client->is_long))
		client->stalled_ms = client->stalled_ms ?: clock_now_ms();
	else
		client->stalled_ms = 0;
	return (struct client_polls){
		.input = { reads ? client->in_fd : -1, POLLIN },
		.output = { client->out_fd, writes ? POLLOUT : 0 },
		.answer = { job && !writes ? job->answer_fd : -1, POLLIN },
	};
}

int client_read(struct client *client, struct error *err)
{
	resize_buffer(client, client->room ?: READ_BYTES);
	if (is_buffer_full(client))
		return 0;

	ssize_t got = read(client->in_fd, client->buffer + client->end,
			   MIN(client->room - client->end, READ_BYTES));
	if (got < 0)
		return errno == EAGAIN || errno == EINTR ? 0 : error_sys(err, "read the requests");
	client->end += (size_t)got;
	client->input_ended = got == 0;
	client->stalled_ms = 0;
	return 0;
}

/* Replaces a job's text with the next piece of its long answer, if the worker has written one. */
static int read_piece(struct client *client, struct job *job, struct error *err)
{
	job->text = realloc(job->text, READ_BYTES);
	if (!job->text)
		abort();

	ssize_t got = read(job->answer_fd, job->text, READ_BYTES);
	if (got == 0)
		return error_set(err, ECHILD, "a worker was killed in the middle of a long result");
	if (got < 0)
		return errno == EAGAIN || errno == EINTR ? 0 : error_sys(err, "read a long result");
	job->size = (size_t)got;
	client->written = 0;
	if (job->text[got - 1] == '\n') /* an answer has no other newline than its last byte */
		fd_drop(&job->answer_fd);
	return 0;
}

int client_write(struct client *client, struct pool *pool, struct error *err)
{
	for (struct job *job; (job = due_answer(client));) {
		if (client->written == job->size)
			TRY(read_piece(client, job, err));
		if (client->written == job->size)
			return 0;

		ssize_t put = write(client->out_fd, job->text + client->written,
				    job->size - client->written);
		if (put < 0)
			return errno == EAGAIN || errno == EINTR ? 0 :
								   error_sys(err, "write a result");
		client->written += (size_t)put;
		client->stalled_ms = 0;
		if (job->answer_fd >= 0)
			return 0; /* one piece in a round, so that other clients get their turns */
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
