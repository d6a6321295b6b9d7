#include "pool/pool.h"

#include <fcntl.h>
#include <inttypes.h>
#include <sys/param.h>

#include "base/cleanup.h"
#include "base/clock.h"
#include "base/file.h"
#include "base/log.h"
#include "base/number.h"
#include "base/text.h"
#include "kernel/process.h"
#include "pool/answer.h"
#include "pool/expected.h"
#include "protocol/message.h"
#include "sandbox/sandbox.h"

enum {
	START_TIMEOUT_MS = 60000,
	REFILL_DELAY_MS = 3, /* most requests end sooner, and so have the CPUs to themselves */
	RETRY_DELAY_MS = 100,
};

bool pool_is_full(const struct pool *pool)
{
	return pool->answer_bytes >= POOL_MAX_ANSWER_BYTES;
}

/* Frees a job's request, or its answer. */
static void free_text(struct pool *pool, struct job *job)
{
	free(job->text);
	free(job->expected);
	job->text = job->expected = NULL;
	job->size = 0;
	pool->long_requests -= job->is_long;
	job->is_long = false;
}

static void set_text(struct job *job, const char *text, size_t size)
{
	job->text = malloc(size + 1);
	if (!job->text)
		abort();
	*(char *)mempcpy(job->text, text, size) = '\0';
	job->size = size;
}

/* Stores a job's answer and frees its arena, since many answers may be pending at once. */
static void store_answer(struct pool *pool, struct job *job, const char *answer,
			 enum verdict verdict)
{
	free_text(pool, job);
	set_text(job, answer, strlen(answer));
	job->held += job->size;
	pool->answer_bytes += job->held;
	job->verdict = verdict;
	job->state = JOB_ANSWERED;
	arena_free(&job->arena);
}

static void refuse(struct pool *pool, struct job *job, const char *cause, bool invalid)
{
	store_answer(pool, job, answer_error(&job->arena, job->id, cause, invalid), VERDICT_ERROR);
}

/* Checks a line, and keeps what a worker will need of it. */
static int take_line(const struct pool *pool, struct job *job, const char *line, size_t size,
		     struct error *err)
{
	AUTO_ARENA struct arena arena = { 0 };
	struct request request;

	if (!line)
		return error_set(err, EFBIG,
				 "column 1: a request is longer than %s; raise --max-request",
				 number_size_text(&arena, pool->config.bounds.max_bytes));
	set_text(job, line, size);
	json_mend_surrogates(job->text, size);

	int result = request_parse(&arena, &pool->config.bounds, job->text, size, &request, err);
	if (request.id) {
		struct json_node id = { .type = request.id->type,
					.text = arena_printf(&job->arena, "%s", request.id->text) };
		job->id = arena_copy(&job->arena, &id, sizeof id);
	}
	TRY(result);
	job->language = request.language;
	job->expected = expected_extract(&request, job->text, &job->expected_size);
	return 0;
}

struct job *pool_submit(struct pool *pool, const char *line, size_t size, uint64_t line_number)
{
	struct job *job = calloc(1, sizeof *job);
	struct error err;

	if (!job)
		abort();
	job->answer_fd = -1;
	if (take_line(pool, job, line, size, &err) < 0) {
		refuse(pool, job,
		       arena_printf(&job->arena, "line %" PRIu64 ", %s", line_number, err.text),
		       true /* invalid */);
		return job;
	}

	job->is_long = size >= POOL_SHORT_REQUEST;
	pool->long_requests += job->is_long;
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
	free_text(pool, job);
	fd_drop(&job->answer_fd);
	pool->answer_bytes -= job->held;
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

static int send_request(const struct job *job, int worker_fd, struct error *err)
{
	if (job->expected) {
		AUTO_FD int fd =
			files_seal((struct bytes){ job->expected, job->expected_size }, err);
		TRY(fd);
		TRY(message_send(CHANNEL(worker_fd), MESSAGE_EXPECTED, 0, fd, err));
	}
	return message_send_body(CHANNEL(worker_fd), MESSAGE_REQUEST, 0, job->text, job->size, err);
}

static void assign(struct pool *pool, struct job *job, struct worker_slot *slot)
{
	struct error err;
	int result = send_request(job, slot->fd, &err);

	if (result == -EPIPE || result == -ECONNRESET) {
		slot_close(slot); /* the worker has just died; the job stays queued */
		return;
	}
	TAILQ_REMOVE(&pool->queue, job, in_queue);
	if (result < 0) {
		refuse(pool, job, err.text, false /* invalid */);
		slot_close(slot); /* the worker may have a part of the request */
		return;
	}
	free_text(pool, job);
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
	if (running >= pool->jobs || pool_is_full(pool))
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
	 * more workers start at a time than keep the CPUs busy.  One whose interpreter is forked
	 * spends up to half of its start asleep, while the kernel moves that into the cgroup.
	 */
	bool forks = language == LANGUAGE_PYTHON && !pool->config.no_fork;
	size_t most_starting = forks ? 2 * pool->cpus : pool->cpus;
	bool due = pool->in_use[language] && (waiting || !pool->refill_ms);
	size_t wanted = MAX(MIN(waiting, pool->jobs), due ? pool->warm : 0);
	for (; idle < wanted && starting < most_starting; idle++, starting++)
		TRY(add_slot(pool, language, err));
	return 0;
}

/*
 * Fails the first request that waits for a worker which could not start, and stops that language's
 * refills.  Each failure thus costs a request, and failures cannot loop.
 */
static void fail_start(struct pool *pool, enum language language, const struct error *err)
{
	struct job *job = first_waiting(pool, language);

	pool->in_use[language] = false;
	if (!job) {
		log_write(LOG_INFO, "%s", err->text);
		return;
	}
	TAILQ_REMOVE(&pool->queue, job, in_queue);
	refuse(pool, job, err->text, false /* invalid */);
}

void pool_refill(struct pool *pool)
{
	size_t kept = 0;
	struct error err;

	LIST_EACH(slot, pool->slots)
		if (slot->fd >= 0)
			pool->slots.items[kept++] = *slot;
	pool->slots.count = kept;

	if (pool->refill_ms <= clock_now_ms())
		pool->refill_ms = 0;
	for (enum language language = 0; language < LANGUAGES; language++) {
		if (refill(pool, language, &err) == 0)
			continue;
		fail_start(pool, language, &err);
		pool->refill_ms = clock_now_ms() + RETRY_DELAY_MS; /* for the other requests */
	}
}

static int receive_answer(struct pool *pool, struct job *job, struct message *message,
			  struct error *err)
{
	AUTO_ARENA struct arena arena = { 0 };
	struct file_text answer = { 0 };

	if (message->type == MESSAGE_ANSWER) {
		TRY(message_body(&arena, message, &answer, err));
		store_answer(pool, job, answer.data, (enum verdict)message->value);
		return 0;
	}
	if (message->fd < 0 || fcntl(message->fd, F_SETFL, O_NONBLOCK) < 0)
		return error_set(err, EMFILE, "the server has no descriptor left for the answer");
	job->answer_fd = fd_take(&message->fd);
	job->held = (size_t)(message->value / VERDICTS) << 20;
	store_answer(pool, job, "", (enum verdict)(message->value % VERDICTS));
	return 0;
}

static int receive_from(struct pool *pool, struct worker_slot *slot, struct error *err)
{
	AUTO_MESSAGE(message);

	TRY(message_receive(CHANNEL(slot->fd), &message, err));
	bool is_answer = message.type == MESSAGE_ANSWER || message.type == MESSAGE_LONG_ANSWER;
	if (slot->job ? !is_answer : message.type != MESSAGE_READY)
		return error_set(err, ECHILD, "the sandbox's worker was killed");

	slot->ready = true;
	if (slot->job) {
		TRY(receive_answer(pool, slot->job, &message, err));
		slot_close(slot);
	}
	return 0;
}

void pool_receive(struct pool *pool, struct worker_slot *slot)
{
	struct error err;

	if (receive_from(pool, slot, &err) == 0)
		return;
	if (slot->job) {
		refuse(pool, slot->job, err.text, false /* invalid */);
	} else if (!slot->ready) {
		fail_start(pool, slot->language, &err);
	} else {
		pool->in_use[slot->language] = false;
		log_write(LOG_INFO, "%s", err.text);
	}
	slot_close(slot);
}

/* Reads the policy file, for the pool's whole life, and derives the bounds of requests. */
static int apply_policy(struct pool *pool, struct error *err)
{
	struct pool_config *config = &pool->config;
	const struct runtime *rt = config->rt;
	struct profile *profile = ARENA_NEW(rt->arena, struct profile);
	struct request_bounds *bounds = &config->bounds;
	const char *cpu_time = config->sandbox.limits[LIMIT_CPU_TIME];
	struct policy policy = { 0 };

	TRY(runtime_policy(rt, &policy, err));
	TRY(policy_select(&policy, rt->profile_name, &(pair_list){ 0 }, profile, err));
	TRY(sandbox_choose_level(&config->sandbox, profile, err));
	config->no_fork |= profile->isolation != ISOLATION_PROCESS; /* each has its own kernel */

	config->sandbox.profile = profile;
	config->sandbox.limits[LIMIT_TIMEOUT] = limit_text(
		rt->arena, LIMIT_TIMEOUT, profile_limit(profile, LIMIT_TIMEOUT, START_TIMEOUT_MS));
	*bounds = request_bounds_of(profile);
	bounds->has_preloads = config->preloads.count;
	bounds->languages = policy.languages;
	bounds->max_bytes = pool->max_request ?: bounds->max_bytes;
	if (!cpu_time)
		return 0;
	if (limit_parse(LIMIT_CPU_TIME, cpu_time, &bounds->cpu_time_ms, err) < 0)
		return error_wrap(err, "--cpu-time");
	bounds->max_cpu_time_ms = limit_lower(bounds->max_cpu_time_ms, bounds->cpu_time_ms);
	return 0;
}

int pool_open(struct pool *pool, struct error *err)
{
	struct pool_config *config = &pool->config;

	TAILQ_INIT(&pool->queue);
	pool->cpus = process_count_cpus();
	TRY(apply_policy(pool, err));
	/* A preload may read the trusted certificates, which differ from sandbox to sandbox. */
	config->no_fork |= egress_needs_broker(&config->sandbox.profile->egress) ||
			   config->sandbox.secrets.count ||
			   config->sandbox.supplied_secrets.count ||
			   config->sandbox.allow_read.count;
	config->sandbox.needs_home = config->sandbox.no_report = true;
	/* Interpreters start sooner on any CPU, but a preloaded module may count its CPUs. */
	config->sandbox.pins_late = !config->preloads.count;
	TRY(sandbox_prepare_many(config->rt, &config->sandbox, &pool->image_fd, err));
	TRY(spawner_start(&pool->spawner, config, err));
	if (config->sandbox.profile->isolation == ISOLATION_WASM)
		return 0; /* it has no interpreter to try */
	TRY(add_slot(pool, LANGUAGE_PYTHON, err));
	int result = receive_from(pool, pool->slots.items, err);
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
