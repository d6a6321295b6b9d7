/* How the monitor decides why a run ended, and when it finds that a run has passed a limit. */
#include <fcntl.h>
#include <signal.h>
#include <sys/wait.h>

#include "base/cleanup.h"
#include "base/clock.h"
#include "monitor/run.h"
#include "unit.h"

#define EXIT(code) W_EXITCODE(code, 0)

enum { UNKNOWN = -1 };

static struct result decide(struct run_facts facts)
{
	struct result result = RESULT_INIT;

	verdict_decide(&facts, &result);
	return result;
}

TEST(verdict_follows_from_the_facts)
{
	/* clang-format off */
	static const struct {
		const char *story;
		struct run_facts facts;
		enum verdict verdict;
		int exit_code, signal;
		uint32_t hit;
	} rows[] = {
		{ "never started", { false, SIGKILL }, VERDICT_ERROR, -1 },
		{ "exits", { true, EXIT(3) }, VERDICT_EXITED, 3 },
		{ "exits as a timeout would", { true, EXIT(124) }, VERDICT_EXITED, 124 },
		{ "exits as a kill would", { true, EXIT(137) }, VERDICT_EXITED, 137 },
		{ "crashes", { true, SIGSEGV }, VERDICT_SIGNALED, 139, SIGSEGV },
		{ "kills itself", { true, SIGKILL }, VERDICT_SIGNALED, 137, SIGKILL },
		{ "is reaped unseen", { true, UNKNOWN }, VERDICT_EXITED, RESULT_UNKNOWN },
		{ "times out", { true, SIGKILL, VERDICT_TIMEOUT }, VERDICT_TIMEOUT, 124, SIGKILL },
		{ "times out unseen", { true, UNKNOWN, VERDICT_TIMEOUT }, VERDICT_TIMEOUT, 124 },
		{ "exits at its deadline", { true, EXIT(0), VERDICT_TIMEOUT }, VERDICT_EXITED, 0 },
		{ "uses its CPU time", { true, SIGKILL, VERDICT_CPU_LIMIT },
		  VERDICT_CPU_LIMIT, 137, SIGKILL },
		{ "writes too much and exits", { true, EXIT(0), .overflowed = true },
		  VERDICT_OUTPUT_LIMIT, 137 },
		{ "is killed for memory", { true, SIGKILL, .oom_kills = 1 },
		  VERDICT_MEMORY_LIMIT, 137, SIGKILL },
		{ "is a shell whose child is", { true, EXIT(137), .oom_kills = 1 },
		  VERDICT_MEMORY_LIMIT, 137 },
		{ "outlives an OOM kill", { true, EXIT(1), .oom_kills = 1 },
		  VERDICT_EXITED, 1, 0, HIT_MEMORY },
		{ "is killed behind a backend", { true, EXIT(1), .oom_kills = 1, .oom_exit_code = 1 },
		  VERDICT_MEMORY_LIMIT, 137 },
		{ "fails behind a backend", { true, EXIT(1), .oom_exit_code = 1 }, VERDICT_EXITED, 1 },
		{ "succeeds after an OOM kill", { true, EXIT(0), .oom_kills = 1 },
		  VERDICT_EXITED, 0, 0, HIT_MEMORY },
		{ "times out after one", { true, SIGKILL, VERDICT_TIMEOUT, .oom_kills = 1 },
		  VERDICT_TIMEOUT, 124, SIGKILL, HIT_MEMORY },
		{ "is killed long after an exec's", { true, SIGKILL, .oom_kills = 1, .old_oom_kills = 1 },
		  VERDICT_SIGNALED, 137, SIGKILL, HIT_MEMORY },
		{ "is deleted after one", { true, SIGKILL, .oom_kills = 1, .killed_by_command = true },
		  VERDICT_SIGNALED, 137, SIGKILL, HIT_MEMORY },
	};
	/* clang-format on */

	ARRAY_EACH(row, rows) {
		struct result r = decide(row->facts);

		CHECK(r.verdict == row->verdict && r.exit_code == row->exit_code &&
			      r.signal == row->signal && r.limits_hit == row->hit,
		      "a program that %s: %s, exit code %d, signal %d, hit %u", row->story,
		      result_verdict_name(r.verdict), r.exit_code, r.signal, r.limits_hit);
	}
}

TEST(verdict_of_a_limit_cannot_be_forged_by_a_status)
{
	for (int n = 0; n < 256; n++) {
		struct result exited = decide((struct run_facts){ true, EXIT(n) });
		struct result signaled = decide((struct run_facts){ true, 1 + n % 64 });

		assert_true(exited.verdict == VERDICT_EXITED && exited.exit_code == n);
		assert_true(signaled.verdict == VERDICT_SIGNALED && signaled.signal == 1 + n % 64);
	}
}

/* A directory of plain files serves as the cgroup. */
static struct run run_with(struct run_limits limits, const char *cpu_stat)
{
	struct cgroup *cgroup = ARENA_NEW(arena, struct cgroup);

	*LIST_PUSH(arena, &cgroup->dirs) = (struct cgroup_dir){ scratch_path("."), .joined = true };
	scratch_write("cpu.stat", cpu_stat, strlen(cpu_stat));
	return run_new(arena, cgroup, limits);
}

TEST(run_passes_its_deadline_only_once_it_has_started)
{
	struct run run = run_with((struct run_limits){ .timeout_ms = 3600000 }, "");

	assert_int_equal(run_check_limits(&run), 0);
	assert_int_equal(run_next_check_ms(&run), 0);
	run_start(&run, clock_now_us());
	assert_int_equal(run_check_limits(&run), 0);
	assert_true(run_next_check_ms(&run) > clock_now_ms());

	run.limits.timeout_ms = 1;
	run_start(&run, clock_now_us() - 5000);
	assert_int_equal(run_check_limits(&run), VERDICT_TIMEOUT);
	run_kill(&run, VERDICT_TIMEOUT);
	run_kill(&run, VERDICT_CPU_LIMIT);
	assert_int_equal(run.killed_for, VERDICT_TIMEOUT);
	assert_int_equal(run_check_limits(&run), 0);
}

TEST(run_does_not_count_the_cpu_time_from_before_it)
{
	struct run run = run_with((struct run_limits){ .cpu_time_ms = 100 }, "usage_usec 150000\n");

	run_start(&run, clock_now_us());
	assert_int_equal(run_check_limits(&run), VERDICT_CPU_LIMIT);

	run.earlier_cpu_us = 60000;
	run_start(&run, clock_now_us());
	assert_int_equal(run_check_limits(&run), 0);
	run_measure(&run);
	assert_int_equal(run.result.cpu_us, 90000);
}

TEST(run_has_overflowed_even_if_the_excess_is_still_in_the_pipe)
{
	struct run run = run_with((struct run_limits){ .output = 4 }, "");
	int ends[2];

	MUST(pipe2(ends, O_NONBLOCK));
	AUTO_FD int read_fd = ends[0], write_fd = ends[1];
	run_add_pipe(&run, 1, read_fd);
	MUST(write(write_fd, "1234", 4));
	assert_false(run_gather_facts(&run, scratch_fd()).overflowed);
	MUST(write(write_fd, "5", 1));
	assert_true(run_gather_facts(&run, scratch_fd()).overflowed);

	forwarder_step(&run.streams[1].forwarder);
	assert_int_equal(run_check_limits(&run), VERDICT_OUTPUT_LIMIT);
}
