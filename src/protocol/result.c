#include "protocol/result.h"

#include <unistd.h>

#include "base/file.h"
#include "base/text.h"
#include "protocol/advice.h"
#include "seccomp/notify.h"

static const struct named_value verdict_names[] = {
	{ "error", VERDICT_ERROR },
	{ "exited", VERDICT_EXITED },
	{ "signaled", VERDICT_SIGNALED },
	{ "compile_error", VERDICT_COMPILE_ERROR },
	{ "timeout", VERDICT_TIMEOUT },
	{ "cpu_limit", VERDICT_CPU_LIMIT },
	{ "memory_limit", VERDICT_MEMORY_LIMIT },
	{ "output_limit", VERDICT_OUTPUT_LIMIT },
	{ 0 },
};

static const struct named_value hit_names[] = {
	{ "pids", HIT_PIDS },
	{ "disk", HIT_DISK },
	{ "memory", HIT_MEMORY },
	{ 0 },
};

/* clang-format off */
static const struct schema denial_schema = SCHEMA(denial, NULL,
	FIELD_VALUE(denial, arch, "arch"),
	FIELD_VALUE(denial, number, "number"),
	FIELD_VALUE(denial, count, "count"));

/* The same in a message and in what users see, where the first two are present even if 0. */
static const struct schema execs_ended_schema = SCHEMA(execs_ended, NULL,
	FIELD_VALUE(execs_ended, timeout, "timeout", .always = true),
	FIELD_VALUE(execs_ended, memory_limit, "memory_limit", .always = true),
	FIELD_VALUE(execs_ended, cpu_limit, "cpu_limit"),
	FIELD_VALUE(execs_ended, output_limit, "output_limit"));

const struct schema result_schema = SCHEMA(result, NULL,
	FIELD_NAMED(result, verdict, "verdict", FIELD_ENUM, verdict_names),
	FIELD_VALUE(result, exit_code, "exit_code"),
	FIELD_VALUE(result, signal, "signal"),
	FIELD_VALUE(result, wall_us, "wall_us"),
	FIELD_VALUE(result, cpu_us, "cpu_us"),
	FIELD_VALUE(result, peak_memory, "peak_memory_bytes"),
	FIELD_NAMED(result, limits_hit, "limits_hit", FIELD_FLAGS, hit_names),
	FIELD_NESTED(result, denials, "denials", FIELD_LIST, denial_schema),
	FIELD_VALUE(result, other_denials, "other_denials"),
	FIELD_NESTED(result, traffic, "traffic", FIELD_INLINE, traffic_schema),
	FIELD_NESTED(result, execs_ended, "execs_ended", FIELD_INLINE, execs_ended_schema),
	FIELD_VALUE(result, repeatable, "repeatable"),
	FIELD_VALUE(result, container_limit, "container_limit"),
	FIELD_VALUE(result, output_errno, "output_errno"));
/* clang-format on */

const char *result_verdict_name(enum verdict verdict)
{
	return named_value_name(verdict_names, verdict);
}

void result_count_denial(struct arena *arena, struct result *result, uint32_t arch, int32_t number)
{
	LIST_EACH(denial, result->denials) {
		if (denial->arch == arch && denial->number == number) {
			denial->count++;
			return;
		}
	}
	if (result->denials.count < RESULT_MAX_DENIALS)
		*LIST_PUSH(arena, &result->denials) = (struct denial){ arch, number, 1 };
	else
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
	LIST_EACH(denial, result->denials)
		put_denial(out, filter_call_name(&arena, denial->arch, denial->number),
			   denial->count);
	if (result->other_denials)
		put_denial(out, "(other)", result->other_denials);
	traffic_put_refused(out, &result->traffic);
	json_close_array(out);
}

static void put_usage(struct json_writer *out, const struct result *result)
{
	json_open_object(out, "usage");
	json_put_thousandths(out, "wall_ms", result->wall_us);
	if (result->unmeasured) {
		json_put_null(out, "cpu_ms");
		json_put_null(out, "peak_memory_bytes");
	} else {
		json_put_thousandths(out, "cpu_ms", result->cpu_us);
		json_put_unsigned(out, "peak_memory_bytes", result->peak_memory);
	}
	json_close_object(out);
}

void result_put_brief(struct json_writer *out, const struct result *result)
{
	if (result->exit_code == RESULT_UNKNOWN)
		json_put_null(out, "exit_code");
	else
		json_put_signed(out, "exit_code", result->exit_code);
	if (result->signal)
		json_put_signed(out, "signal", result->signal);
	json_put_bool(out, "is_timeout", result->verdict == VERDICT_TIMEOUT);
	json_put_string(out, "verdict", result_verdict_name(result->verdict));
	if (result->container_limit)
		json_put_bool(out, "container_limit", true);
	result_put_so_far(out, result);
}

void result_put_so_far(struct json_writer *out, const struct result *result)
{
	const struct execs_ended *ended = &result->execs_ended;

	put_usage(out, result);

	json_open_array(out, "limits_hit");
	for (const struct named_value *hit = hit_names; hit->name; hit++)
		if (result->limits_hit & hit->value)
			json_put_string(out, NULL, hit->name);
	json_close_array(out);

	put_denials(out, result);
	traffic_put_allowed(out, &result->traffic);
	if (result->traffic.gateway_died)
		json_put_string(out, "network_error", ADVICE_GATEWAY_DIED);
	if (ended->timeout || ended->memory_limit || ended->cpu_limit || ended->output_limit)
		schema_encode(out, "execs_ended", &execs_ended_schema, ended);
}

void result_put(struct json_writer *out, const struct result *result)
{
	result_put_brief(out, result);
	advice_put(out, &result->traffic);
}

const char *result_read_output(struct arena *arena, int capture_fd, size_t *size)
{
	struct file_text text = { "" };

	/* There is no limit here, except that the buffers' sizes must not overflow. */
	if (lseek(capture_fd, 0, SEEK_SET) == 0)
		file_read_fd(arena, capture_fd, "output", SIZE_MAX / 8, &text,
			     &(struct error){ 0 });
	*size = text.size;
	return text_valid(arena, text.data, size);
}

void result_put_output(struct json_writer *out, const int *capture_fds)
{
	for (int i = 0; i < 2; i++) {
		AUTO_ARENA struct arena arena = { 0 };
		size_t size = 0;
		const char *text = result_read_output(&arena, capture_fds[i], &size);

		json_put_bytes(out, i ? "stderr" : "stdout", text, size);
	}
}
