#include "pool/pool.h"

#include <inttypes.h>
#include <sched.h>
#include <sys/param.h>

#include "base/cleanup.h"
#include "base/clock.h"
#include "base/file.h"
#include "base/log.h"
#include "base/text.h"
#include "pool/answer.h"
#include "protocol/message.h"
#include "sandbox/sandbox.h"

enum {
	START_TIMEOUT_MS = 60000,
	REFILL_DELAY_MS = 3, /* most requests end sooner, and so have the CPUs to themselves */
};

size_t pool_count_cpus(void)
{
	cpu_set_t cpus;
	return sched_getaffinity(0, sizeof cpus, &cpus) < 0 ? 1 : (size_t)CPU_COUNT(&cpus);
}

/* Stores a job's answer and frees its arena, since many answers may be pending at once. */
static void store_answer(struct job *job, const char *answer, enum verdict verdict)
{
	job->answer = strdup(answer);
	if (!job->answer)
		abort();
	job->size = strlen(answer);
	job->verdict = verdict;
	job->state = JOB_ANSWERED;
	arena_free(&job->arena);
}

static void refuse(struct job *job, const char *cause)
{
	store_answer(job, answer_error(&job->arena, job->id, cause), VERDICT_ERROR);
}

struct job *pool_submit(struct pool *pool, const char *line, size_t size, uint64_t line_number)
{
	struct job *job = calloc(1, sizeof *job);
	struct request request = { 0 };
	struct error err;

	if (!job)
		abort();
	int result = line ? request_parse(&job->arena, &pool->config.bounds, line, size, &request,
					  &err) :
			    error_set(&err, EFBIG, "column 1: a request is longer than %dMiB",
				      REQUEST_MAX_BYTES >> 20);
	job->id = request.id;
	if (!line || result < 0) {
		refuse(job,
		       arena_printf(&job->arena, "line %" PRIu64 ", %s", line_number, err.text));
		return job;
	}

	job->language = request.language;
	job->line = arena_copy(&job->arena, line, size);
	job->size = size;
	pool->in_use[job->language] = true;
	TAILQ_INSERT_TAIL(&pool->queue, job, in_queue);
	return job;
}

static void slot_close(struct worker_slot *slot)
{
	fd_drop(&slot->fd);
	slot->job = NULL;
}

void pool_free_job(struct pool *pool, struct job *job)
{
	if (job->state == JOB_WAITING)
		TAILQ_REMOVE(&pool->queue, job, in_queue);
	LIST_EACH(slot, pool->slots)
		if (slot->job == job)
			slot_close(slot);
	arena_free(&job->arena);
	free(job->answer);
	free(job);
}

static struct job *first_waiting(const struct pool *pool, enum language language)
{
	struct job *job;

	TAILQ_FOREACH(job, &pool->queue, in_queue)
		if (job->language == language)
			return job;
	return NULL;
}

static struct worker_slot *find_ready_slot(const struct pool *pool, enum language language)
{
	LIST_EACH(slot, pool->slots)
		if (slot->fd >= 0 && slot->ready && !slot->job && slot->language == language)
			return slot;
	return NULL;
}

static void assign(struct pool *pool, struct job *job, struct worker_slot *slot)
{
	struct error err;
	int result = message_send_body(CHANNEL(slot->fd), MESSAGE_REQUEST, 0, job->line, job->size,
				       &err);

	if (result == -EPIPE || result == -ECONNRESET) {
		slot_close(slot); /* the worker has just died; the job stays queued */
		return;
	}
	TAILQ_REMOVE(&pool->queue, job, in_queue);
	if (result < 0) {
		refuse(job, err.text);
		return;
	}
	job->state = JOB_RUNNING;
	slot->job = job;
	if (!pool->refill_ms)
		pool->refill_ms = clock_now_ms() + REFILL_DELAY_MS;
}

bool pool_dispatch(struct pool *pool)
{
	size_t running = 0;
	struct job *job;

	LIST_EACH(slot, pool->slots)
		running += slot->job != NULL;
	if (running >= pool->jobs)
		return false;

	TAILQ_FOREACH(job, &pool->queue, in_queue) {
		struct worker_slot *slot = find_ready_slot(pool, job->language);

		if (slot) {
			assign(pool, job, slot);
			return true;
		}
	}
	return false;
}

static int add_slot(struct pool *pool, enum language language, struct error *err)
{
	int fd = spawner_request_worker(&pool->spawner, language, err);

	TRY(fd);
	*LIST_PUSH(pool->config.rt->arena, &pool->slots) = (struct worker_slot){ fd, language };
	return 0;
}

static int refill(struct pool *pool, enum language language, struct error *err)
{
	size_t idle = 0, starting = 0, waiting = 0;
	const struct job *job;

	LIST_EACH(slot, pool->slots) {
		idle += slot->language == language && !slot->job;
		starting += slot->language == language && !slot->ready;
	}
	TAILQ_FOREACH(job, &pool->queue, in_queue)
		waiting += job->language == language;

	/* A worker is surplus if the request that it was started for has gone, or got another. */
	struct worker_slot *surplus =
		!waiting && idle > pool->warm ? find_ready_slot(pool, language) : NULL;
	if (surplus)
		slot_close(surplus);

	/*
	 * Waiting requests get workers at once, and spare workers follow after REFILL_DELAY_MS.  No
	 * more workers start at a time than there are CPUs.
	 */
	bool due = pool->in_use[language] && (waiting || !pool->refill_ms);
	size_t wanted = MAX(MIN(waiting, pool->jobs), due ? pool->warm : 0);
	for (; idle < wanted && starting < pool->cpus; idle++, starting++)
		TRY(add_slot(pool, language, err));
	return 0;
}

int pool_refill(struct pool *pool, struct error *err)
{
	size_t kept = 0;

	LIST_EACH(slot, pool->slots)
		if (slot->fd >= 0)
			pool->slots.items[kept++] = *slot;
	pool->slots.count = kept;

	if (pool->refill_ms <= clock_now_ms())
		pool->refill_ms = 0;
	for (enum language language = 0; language < LANGUAGES; language++)
		TRY(refill(pool, language, err));
	return 0;
}

static int receive_from(struct worker_slot *slot, struct error *err)
{
	AUTO_ARENA struct arena arena = { 0 };
	AUTO_MESSAGE(message);
	struct file_text answer = { 0 };

	TRY(message_receive(CHANNEL(slot->fd), &message, err));
	if (message.type != (slot->job ? MESSAGE_ANSWER : MESSAGE_READY))
		return error_set(err, ECHILD, "the sandbox's worker was killed");

	slot->ready = true;
	if (slot->job) {
		TRY(message_body(&arena, &message, &answer, err));
		store_answer(slot->job, answer.data, (enum verdict)message.value);
		slot_close(slot);
	}
	return 0;
}

/* A failed start fails one request and stops that language's refills, so failures cannot loop. */
void pool_receive(struct pool *pool, struct worker_slot *slot)
{
	struct error err;

	if (receive_from(slot, &err) == 0)
		return;

	/* A worker that never became ready has no job, so the first that waits gets its error. */
	struct job *job = slot->ready ? slot->job : first_waiting(pool, slot->language);
	if (job && !slot->job)
		TAILQ_REMOVE(&pool->queue, job, in_queue);
	if (job)
		refuse(job, err.text);
	if (!slot->job)
		pool->in_use[slot->language] = false;
	if (!job)
		log_write(LOG_INFO, "%s", err.text);
	slot_close(slot);
}

int pool_open(struct pool *pool, struct error *err)
{
	struct pool_config *config = &pool->config;
	struct profile profile;

	TAILQ_INIT(&pool->queue);
	pool->cpus = pool_count_cpus();
	TRY(runtime_profile(config->rt, &(pair_list){ 0 }, &profile, err));
	if (profile.isolation != ISOLATION_PROCESS)
		return error_set(
			err, ENOTSUP,
			"the profile \"%s\" asks for the isolation level %s, which a warm pool cannot keep; run each program with `sandbox --json`",
			profile.name, named_value_name(profile_isolation_names, profile.isolation));
	config->bounds = request_bounds_of(&profile);
	config->sandbox.limits[LIMIT_TIMEOUT] =
		limit_text(config->rt->arena, LIMIT_TIMEOUT,
			   profile_limit(&profile, LIMIT_TIMEOUT, START_TIMEOUT_MS));

	config->sandbox.needs_home = true;
	/* Interpreters start sooner on any CPU, but a preloaded module may count its CPUs. */
	config->sandbox.pins_late = !config->preloads.count;
	TRY(sandbox_prepare_many(config->rt, &config->sandbox, &pool->image_fd, err));
	TRY(spawner_start(&pool->spawner, config, err));
	TRY(add_slot(pool, LANGUAGE_PYTHON, err));
	int result = receive_from(pool->slots.items, err);
	pool->in_use[LANGUAGE_PYTHON] = result == 0;
	if (result < 0)
		slot_close(pool->slots.items);

	if (result < 0 && err->kind == ERROR_NO_DELEGATION) {
		err->kind = ERROR_OTHER;
		return error_add(err, "or run as root, since a pool always limits memory");
	}
	/* An image may have no Python, and still serve another language. */
	return result < 0 && err->kind == ERROR_CANNOT_EXECUTE ? 0 : result;
}

void pool_close(struct pool *pool)
{
	LIST_EACH(slot, pool->slots)
		slot_close(slot);
	spawner_stop(&pool->spawner);
	fd_drop(&pool->image_fd);
}
