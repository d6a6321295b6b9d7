#include "pool/pool.h"

#include <inttypes.h>
#include <sched.h>
#include <sys/param.h>

#include "base/cleanup.h"
#include "base/clock.h"
#include "base/file.h"
#include "base/log.h"
#include "base/text.h"
#include "kernel/unixsock.h"
#include "pool/answer.h"

enum {
	START_TIMEOUT_MS = 60000,
	REFILL_DELAY_MS = 3, /* most requests end sooner, and so have the CPUs to themselves */
};

size_t pool_count_cpus(void)
{
	cpu_set_t cpus;
	return sched_getaffinity(0, sizeof cpus, &cpus) < 0 ? 1 : (size_t)CPU_COUNT(&cpus);
}

/* Many answers may be owed at once, so each takes no more than its size. */
static void settle(struct job *job, const char *answer, enum verdict verdict)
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
	settle(job, answer_error(&job->arena, job->id, cause), VERDICT_ERROR);
}

struct job *pool_submit(struct pool *pool, const char *line, size_t size, uint64_t line_number)
{
	struct job *job = calloc(1, sizeof *job);
	struct request request = { 0 };
	struct error err;

	if (!job)
		abort();
	int result = line ? request_parse(&job->arena, &pool->recipe.bounds, line, size, &request,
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

static void vacate(struct seat *seat)
{
	fd_drop(&seat->fd);
	seat->job = NULL;
}

void pool_forget(struct pool *pool, struct job *job)
{
	if (job->state == JOB_WAITING)
		TAILQ_REMOVE(&pool->queue, job, in_queue);
	LIST_EACH(seat, pool->seats)
		if (seat->job == job)
			vacate(seat);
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

static struct seat *free_seat(const struct pool *pool, enum language language)
{
	LIST_EACH(seat, pool->seats)
		if (seat->fd >= 0 && seat->ready && !seat->job && seat->language == language)
			return seat;
	return NULL;
}

static void hand_over(struct pool *pool, struct job *job, struct seat *seat)
{
	struct error err;
	int result = worker_send_text(seat->fd, ".", 1, job->line, job->size, &err);

	if (result == -EPIPE || result == -ECONNRESET) {
		vacate(seat); /* it has just died, and the job can have another */
		return;
	}
	TAILQ_REMOVE(&pool->queue, job, in_queue);
	if (result < 0) {
		refuse(job, err.text);
		return;
	}
	job->state = JOB_RUNNING;
	seat->job = job;
	pool->refill_ms = pool->refill_ms ?: clock_now_ms() + REFILL_DELAY_MS;
}

bool pool_dispatch(struct pool *pool)
{
	size_t running = 0;
	struct job *job;

	LIST_EACH(seat, pool->seats)
		running += seat->job != NULL;
	if (running >= pool->jobs)
		return false;

	TAILQ_FOREACH(job, &pool->queue, in_queue)
	{
		struct seat *seat = free_seat(pool, job->language);

		if (seat) {
			hand_over(pool, job, seat);
			return true;
		}
	}
	return false;
}

static int add_seat(struct pool *pool, enum language language, struct error *err)
{
	int fd = nursery_order(&pool->nursery, language, err);

	TRY(fd);
	*LIST_PUSH(pool->recipe.rt->arena, &pool->seats) = (struct seat){ fd, language };
	return 0;
}

static int refill(struct pool *pool, enum language language, struct error *err)
{
	size_t spare = 0, starting = 0, waiting = 0;
	const struct job *job;

	LIST_EACH(seat, pool->seats) {
		spare += seat->language == language && !seat->job;
		starting += seat->language == language && !seat->ready;
	}
	TAILQ_FOREACH(job, &pool->queue, in_queue)
	waiting += job->language == language;

	/* It was made for a request that has since gone, or found another. */
	struct seat *surplus = !waiting && spare > pool->warm ? free_seat(pool, language) : NULL;
	if (surplus)
		vacate(surplus);

	bool due = pool->in_use[language] && (waiting || !pool->refill_ms);
	size_t wanted = MAX(MIN(waiting, pool->jobs), due ? pool->warm : 0);
	for (; spare < wanted && starting < pool->cpus; spare++, starting++)
		TRY(add_seat(pool, language, err));
	return 0;
}

int pool_refill(struct pool *pool, struct error *err)
{
	size_t kept = 0;

	LIST_EACH(seat, pool->seats)
		if (seat->fd >= 0)
			pool->seats.items[kept++] = *seat;
	pool->seats.count = kept;

	if (pool->refill_ms <= clock_now_ms())
		pool->refill_ms = 0;
	for (enum language language = 0; language < LANGUAGES; language++)
		TRY(refill(pool, language, err));
	return 0;
}

static int listen_to(struct seat *seat, struct error *err)
{
	AUTO_ARENA struct arena arena = { 0 };
	struct worker_message message;
	struct file_text answer;
	AUTO_FD int fd = -1;

	if (unixsock_receive(seat->fd, &message, sizeof message, &fd, err) != sizeof message)
		return error_set(err, ECHILD, "the sandbox's worker was killed");
	if (message.news == WORKER_FAILED) {
		*err = message.error;
		return -err->code;
	}
	seat->ready = true;
	if (message.news == WORKER_ANSWERED) {
		TRY(file_read_fd(&arena, fd, "the answer", SIZE_MAX / 8, &answer, err));
		settle(seat->job, answer.data, message.verdict);
		vacate(seat);
	}
	return 0;
}

/* A start that failed costs one request and stops the refills, so failures cannot spin. */
void pool_hear(struct pool *pool, struct seat *seat)
{
	struct error err;

	if (listen_to(seat, &err) == 0)
		return;

	struct job *job = seat->ready ? seat->job : first_waiting(pool, seat->language);
	if (job && !seat->job)
		TAILQ_REMOVE(&pool->queue, job, in_queue);
	if (job)
		refuse(job, err.text);
	if (!seat->job)
		pool->in_use[seat->language] = false;
	if (!job)
		log_write(LOG_INFO, "%s", err.text);
	vacate(seat);
}

int pool_open(struct pool *pool, struct error *err)
{
	struct recipe *recipe = &pool->recipe;
	struct profile profile;

	TAILQ_INIT(&pool->queue);
	pool->cpus = pool_count_cpus();
	TRY(runtime_profile(recipe->rt, &(pair_list){ 0 }, &profile, err));
	if (profile.isolation != ISOLATION_PROCESS)
		return error_set(
			err, ENOTSUP,
			"the profile \"%s\" asks for the isolation level %s, which a warm pool cannot keep; run each program with `sandbox --json`",
			profile.name, named_value_name(profile_isolation_names, profile.isolation));
	recipe->bounds = request_bounds_of(&profile);
	recipe->sandbox.limits[LIMIT_TIMEOUT] =
		limit_text(recipe->rt->arena, LIMIT_TIMEOUT,
			   profile_limit(&profile, LIMIT_TIMEOUT, START_TIMEOUT_MS));

	TRY(sandbox_list_host(recipe->rt->arena, &recipe->sandbox.host_paths, err));
	TRY(nursery_open(&pool->nursery, recipe, err));
	TRY(add_seat(pool, LANGUAGE_PYTHON, err));
	int result = listen_to(pool->seats.items, err);
	pool->in_use[LANGUAGE_PYTHON] = result == 0;
	if (result < 0)
		vacate(pool->seats.items);

	/* That advice is for `sandbox`. */
	char *advice = result < 0 ? strstr(err->text, "; to run without limits") : NULL;
	if (advice) {
		*advice = '\0';
		error_add(err, "or run as root, since a pool always limits memory");
	}
	/* An image may well have another language only. */
	return result == -ENOEXEC ? 0 : result;
}

void pool_close(struct pool *pool)
{
	LIST_EACH(seat, pool->seats)
		vacate(seat);
	nursery_close(&pool->nursery);
}
