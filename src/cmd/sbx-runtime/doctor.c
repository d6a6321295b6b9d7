/* The command `doctor`, which prints the findings of doctor/. */
#include "cmd/sbx-runtime/command.h"
#include "doctor/tenants.h"

struct options {
	const char *timeout;
	bool json;
};

static void print_json(struct arena *arena, const findings *found, bool ready)
{
	struct json_writer *out = json_begin(JSON_PRETTY);

	json_open_object(out, NULL);
	json_put_bool(out, "ready", ready);
	json_open_array(out, "checks");
	LIST_EACH(finding, *found) {
		json_open_object(out, NULL);
		json_put_string(out, "name", finding->name);
		json_put_bool(out, "enforced", finding->passed);
		json_put_bool(out, "required", finding->required);
		output_put_text(arena, out, "detail", finding->detail);
		if (finding->fix)
			output_put_text(arena, out, "fix", finding->fix);
		json_close_object(out);
	}
	json_close_array(out);
	json_close_object(out);
	output_json(arena, out);
}

static const char *status_text(const struct finding *finding)
{
	if (finding->passed)
		return "ok";
	return finding->required ? "MISSING" : "absent";
}

static void print_text(struct arena *arena, const findings *found, bool ready)
{
	string_list cells = { 0 };

	LIST_EACH(finding, *found) {
		*LIST_PUSH(arena, &cells) = finding->name;
		*LIST_PUSH(arena, &cells) = status_text(finding);
		*LIST_PUSH(arena, &cells) = finding->detail;
		if (!finding->fix)
			continue;
		*LIST_PUSH(arena, &cells) = "";
		*LIST_PUSH(arena, &cells) = "fix:";
		*LIST_PUSH(arena, &cells) = finding->fix;
	}
	output_table(arena, &cells, 3);
	printf("\n%s\n", ready ? "Hardened containers can run here." :
				 "Hardened containers cannot run until what is MISSING is fixed.");
}

static int doctor(struct invocation *call, struct error *err)
{
	const struct options *options = call->options;
	findings found = { 0 };
	bool ready = true;
	uint64_t timeout_ms;

	if (limit_parse(LIMIT_TIMEOUT, options->timeout ?: "60", &timeout_ms, err) < 0)
		return error_wrap(err, "--timeout");
	doctor_run_checks(call->rt, timeout_ms, &found);
	doctor_check_tenants(call->rt->arena, &found);
	LIST_EACH(finding, found)
		ready = ready && (finding->passed || !finding->required);
	(options->json ? print_json : print_text)(call->rt->arena, &found, ready);
	return !ready;
}

static const struct flag flags[] = {
	FLAG(options, json, "json", 0, NULL, "print JSON"),
	FLAG(options, timeout, "timeout", 0, "SECONDS", "for each isolation level (default 60)"),
	{ 0 },
};

const struct command command_doctor = {
	"doctor",
	"",
	"Try each protection on this host, and say how to get those that it lacks",
	.details = "The exit status is 1 if a protection that the profile needs is missing.",
	.flags = flags,
	.options_size = sizeof(struct options),
	.enters = true,
	.run = doctor,
};
