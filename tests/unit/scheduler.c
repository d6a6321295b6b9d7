/* The pool's scheduler.  The tests play the spawner and the workers, so no sandbox is started. */
#include "base/cleanup.h"
#include "base/clock.h"
#include "base/poll.h"
#include "kernel/unixsock.h"
#include "pool/pool.h"
#include "protocol/message.h"
#include "unit.h"

#define AUTO_RIG __attribute__((cleanup(rig_close)))

struct fake_worker {
	int fd;
	enum language language;
};

struct rig {
	struct runtime rt;
	struct pool pool;
	int spawner_fd;
	LIST(struct fake_worker) workers; /* in the order in which the pool asked for them */
	LIST(struct job *) jobs;
};

static void rig_open(struct rig *r, size_t warm, size_t jobs, size_t cpus)
{
	*r = (struct rig){ { arena }, POOL_INIT };
	r->pool.config =
		(struct pool_config){ &r->rt,
				      .bounds = request_bounds_of(profile_builtin("strict")) };
	r->pool.warm = warm;
	r->pool.jobs = jobs;
	r->pool.cpus = cpus;
	TAILQ_INIT(&r->pool.queue);
	MUST(unixsock_pair(&r->pool.spawner.fd, &r->spawner_fd, err));
}

static void rig_close(struct rig *r)
{
	LIST_EACH(job, r->jobs)
		if (*job)
			pool_free_job(&r->pool, *job);
	pool_close(&r->pool);
	LIST_EACH(worker, r->workers)
		fd_drop(&worker->fd);
	fd_drop(&r->spawner_fd);
}

static bool is_readable(int fd)
{
	return fd >= 0 && poll_readable(fd, clock_now_ms());
}

/* Does what one round of the server's loop does.  Returns how many workers it has asked for. */
static size_t step(struct rig *r)
{
	size_t before = r->workers.count;

	LIST_EACH(slot, r->pool.slots)
		if (is_readable(slot->fd))
			pool_receive(&r->pool, slot);
	while (pool_dispatch(&r->pool))
		;
	r->pool.refill_ms = 0; /* as if the pause before a refill were over */
	pool_refill(&r->pool);
	while (is_readable(r->spawner_fd)) {
		AUTO_MESSAGE(order);

		MUST(message_expect(CHANNEL(r->spawner_fd), MESSAGE_SPAWN, &order, err));
		*LIST_PUSH(arena, &r->workers) =
			(struct fake_worker){ fd_take(&order.fd), (enum language)order.value };
	}
	return r->workers.count - before;
}

static struct job *submit(struct rig *r, const char *language)
{
	const char *line = requote(
		FORMAT("{'id':%zu,'code_script':'x','language':'%s'}", r->jobs.count, language));

	return *LIST_PUSH(arena, &r->jobs) = pool_submit(&r->pool, line, strlen(line), 1);
}

static void become_ready(const struct rig *r, size_t worker)
{
	MUST(message_send(CHANNEL(r->workers.items[worker].fd), MESSAGE_READY, 0, -1, err));
}

/* Takes the worker's request, and answers with that same line. */
static void answer(const struct rig *r, size_t worker)
{
	struct channel server = { r->workers.items[worker].fd };
	struct file_text line;
	AUTO_MESSAGE(request);

	assert_true(is_readable(server.fd));
	MUST(message_expect(server, MESSAGE_REQUEST, &request, err));
	MUST(message_body(arena, &request, &line, err));
	CONTAINS("request", line.data,
		 named_value_name(language_names, r->workers.items[worker].language));
	MUST(message_send_body(server, MESSAGE_ANSWER, VERDICT_EXITED, line.data, line.size, err));
}

static bool is_dismissed(const struct rig *r, size_t worker)
{
	struct pollfd state = { r->workers.items[worker].fd };

	return poll(&state, 1, 0) == 1;
}

TEST(scheduler_runs_jobs_in_order_and_no_more_than_its_limit_at_once)
{
	AUTO_RIG struct rig r;

	rig_open(&r, 3, 2, 4);
	struct job *a = submit(&r, "python"), *b = submit(&r, "python"), *c = submit(&r, "python");
	assert_int_equal(step(&r), 3);
	assert_int_equal(a->state, JOB_WAITING);

	for (size_t i = 0; i < 3; i++)
		become_ready(&r, i);
	step(&r);
	assert_true(a->state == JOB_RUNNING && b->state == JOB_RUNNING && c->state == JOB_WAITING);

	answer(&r, 1);
	step(&r);
	assert_true(a->state == JOB_RUNNING && b->state == JOB_ANSWERED && c->state == JOB_RUNNING);
	assert_true(b->verdict == VERDICT_EXITED && is_dismissed(&r, 1));
	CONTAINS("answer", b->text, "\"id\":1,");
}

TEST(scheduler_starts_one_worker_for_each_cpu_at_a_time_until_enough_are_warm)
{
	AUTO_RIG struct rig r;

	rig_open(&r, 3, 1, 2);
	assert_int_equal(step(&r), 0); /* no language is in use yet */
	r.pool.in_use[LANGUAGE_NODE] = true;
	assert_int_equal(step(&r), 2);
	assert_int_equal(step(&r), 0);
	become_ready(&r, 0);
	become_ready(&r, 1);
	assert_int_equal(step(&r), 1);
	become_ready(&r, 2);
	assert_int_equal(step(&r), 0);
	assert_int_equal(r.workers.items[2].language, LANGUAGE_NODE);
}

TEST(scheduler_lets_a_job_pass_one_whose_language_is_not_ready)
{
	AUTO_RIG struct rig r;

	rig_open(&r, 0, 2, 2);
	struct job *node = submit(&r, "node"), *python = submit(&r, "python");
	assert_int_equal(step(&r), 2);
	assert_int_equal(r.workers.items[0].language, LANGUAGE_PYTHON);
	become_ready(&r, 0);
	step(&r);
	assert_true(node->state == JOB_WAITING && python->state == JOB_RUNNING);
}

TEST(scheduler_charges_a_failed_start_to_one_job_and_does_not_spin)
{
	AUTO_RIG struct rig r;
	struct error failure;

	rig_open(&r, 4, 1, 1);
	struct job *job = submit(&r, "node");
	assert_int_equal(step(&r), 1);
	error_set(&failure, ENOENT, "node is missing");
	message_send_error(CHANNEL(r.workers.items[0].fd), &failure);
	assert_int_equal(step(&r), 0);
	assert_true(job->state == JOB_ANSWERED && job->verdict == VERDICT_ERROR);
	CONTAINS("answer", job->text, "\"id\":0, && node is missing");

	submit(&r, "node");
	assert_int_equal(step(&r), 1);
}

TEST(scheduler_answers_a_job_whose_worker_dies_and_retries_one_that_never_reached_it)
{
	AUTO_RIG struct rig r;

	rig_open(&r, 2, 2, 2);
	r.pool.in_use[LANGUAGE_PYTHON] = true;
	step(&r);
	become_ready(&r, 0);
	become_ready(&r, 1);
	step(&r);

	fd_drop(&r.workers.items[0].fd);
	struct job *job = submit(&r, "python");
	while (pool_dispatch(&r.pool))
		;
	assert_true(job->state == JOB_RUNNING && is_readable(r.workers.items[1].fd));

	fd_drop(&r.workers.items[1].fd);
	step(&r);
	CONTAINS("answer", job->text, "worker was killed");
}

TEST(scheduler_dismisses_the_worker_of_a_job_that_is_freed_and_any_surplus)
{
	AUTO_RIG struct rig r;

	rig_open(&r, 0, 2, 2);
	submit(&r, "bash");
	submit(&r, "bash");
	assert_int_equal(step(&r), 2);
	become_ready(&r, 0);
	step(&r);
	LIST_EACH(job, r.jobs) {
		pool_free_job(&r.pool, *job);
		*job = NULL;
	}
	assert_true(is_dismissed(&r, 0));

	become_ready(&r, 1);
	assert_int_equal(step(&r), 0);
	assert_true(is_dismissed(&r, 1));
}

TEST(scheduler_gives_each_job_its_own_answer_in_any_order_of_events)
{
	enum { JOBS = 60, MAX_ROUNDS = 100000 };
	bool ready[20 * JOBS] = { 0 };
	size_t answered = 0;
	AUTO_RIG struct rig r;

	rig_open(&r, random_below(4), 1 + random_below(4), 1 + random_below(3));
	for (int round = 0; answered < JOBS; round++) {
		size_t running = 0, i = random_below(r.workers.count + 1);

		assert_true(round < MAX_ROUNDS && r.workers.count < COUNT_OF(ready));
		if (r.jobs.count < JOBS && !random_below(8))
			submit(&r, ONE_OF("python", "node", "bash"));
		if (i < r.workers.count && !is_dismissed(&r, i)) {
			if (!ready[i])
				become_ready(&r, i);
			else if (is_readable(r.workers.items[i].fd))
				answer(&r, i);
			ready[i] = true;
		}
		step(&r);

		answered = 0;
		LIST_EACH(job, r.jobs) {
			running += (*job)->state == JOB_RUNNING;
			answered += (*job)->state == JOB_ANSWERED;
		}
		assert_true(running <= r.pool.jobs);
	}
	for (size_t i = 0; i < JOBS; i++)
		CONTAINS("answer", r.jobs.items[i]->text, FORMAT("{\"id\":%zu,\"code_script\"", i));
}
