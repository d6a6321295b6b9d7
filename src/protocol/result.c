#include "protocol/result.h"

#include "seccomp/notify.h"

static const char *const verdicts[] = {
	[VERDICT_ERROR] = "error",
	[VERDICT_EXITED] = "exited",
	[VERDICT_SIGNALED] = "signaled",
	[VERDICT_TIMEOUT] = "timeout",
	[VERDICT_CPU_LIMIT] = "cpu_limit",
	[VERDICT_MEMORY_LIMIT] = "memory_limit",
	[VERDICT_OUTPUT_LIMIT] = "output_limit",
};

static const char *const hits[] = { "pids", "disk", "memory" };

const char *result_verdict_name(enum verdict verdict)
{
	return verdicts[verdict];
}

void result_count_denial(struct result *result, uint32_t arch, int32_t number)
{
	ARRAY_EACH(denial, result->denials) {
		if (!denial->count || (denial->arch == arch && denial->number == number)) {
			*denial = (struct denial){ arch, number, denial->count + 1 };
			return;
		}
	}
	result->other_denials++;
}

static void put_denial(struct json_writer *out, const char *name, uint64_t count)
{
	json_open_object(out, NULL);
	json_put_string(out, "kind", "syscall");
	json_put_string(out, "name", name);
	json_put_unsigned(out, "count", count);
	json_close_object(out);
}

static void put_denials(struct json_writer *out, const struct result *result)
{
	AUTO_ARENA struct arena arena = { 0 };

	json_open_array(out, "denied");
	ARRAY_EACH(denial, result->denials)
		if (denial->count)
			put_denial(out, filter_call_name(&arena, denial->arch, denial->number),
				   denial->count);
	if (result->other_denials)
		put_denial(out, "(other)", result->other_denials);
	traffic_put_refused(out, &result->traffic);
	json_close_array(out);
}

void result_put(struct json_writer *out, const struct result *result)
{
	if (result->exit_code == RESULT_UNKNOWN)
		json_put_null(out, "exit_code");
	else
		json_put_signed(out, "exit_code", result->exit_code);
	if (result->signal)
		json_put_signed(out, "signal", result->signal);
	json_put_bool(out, "is_timeout", result->verdict == VERDICT_TIMEOUT);
	json_put_string(out, "verdict", verdicts[result->verdict]);

	json_open_object(out, "usage");
	json_put_thousandths(out, "wall_ms", result->wall_us);
	json_put_thousandths(out, "cpu_ms", result->cpu_us);
	json_put_unsigned(out, "peak_memory_bytes", result->peak_memory);
	json_close_object(out);

	json_open_array(out, "limits_hit");
	for (size_t i = 0; i < COUNT_OF(hits); i++)
		if (result->limits_hit & 1U << i)
			json_put_string(out, NULL, hits[i]);
	json_close_array(out);
	put_denials(out, result);
	traffic_put_allowed(out, &result->traffic);

	if (result->exec_timeouts || result->exec_memory_kills) {
		json_open_object(out, "execs_ended");
		json_put_unsigned(out, "timeout", result->exec_timeouts);
		json_put_unsigned(out, "memory_limit", result->exec_memory_kills);
		json_close_object(out);
	}
}
