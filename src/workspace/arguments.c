#include "workspace/arguments.h"

#include <signal.h>
#include <string.h>
#include <sys/stat.h>

#include "base/text.h"
#include "state/workspaces.h"
#include "workspace/description.h"

#define DURATION .max = INT64_C(365) * 86400 * 1000
#define SIZE .max = INT64_C(1) << 60

enum { MAX_LABEL_BYTES = 128 << 10 }; /* of all keys and values together */

static const struct named_value expiry_names[] = {
	{ "stop", EXPIRY_STOP },
	{ "pause", EXPIRY_PAUSE },
	{ 0 },
};

static const char *check_home(const void *value)
{
	const char *path = *(const char *const *)value;
	bool valid =
		text_starts(path, "/home/") &&
		workspaces_check_name("user", path + strlen("/home/"), &(struct error){ 0 }) == 0;

	return valid ? NULL : "expected /home/NAME";
}

static const char *check_labels(const void *object)
{
	AUTO_ARENA struct arena arena = { 0 };
	size_t bytes = 0;

	LIST_EACH(label, ((const struct call_args *)object)->labels) {
		bytes += strlen(label->key) + strlen(label->value) + 1;
		if (!text_equal(label->key, text_printable(&arena, label->key)))
			return "a label's key must be printable UTF-8";
	}
	return bytes > MAX_LABEL_BYTES ? "the labels are larger than 128KiB" : NULL;
}

/* clang-format off */
static const struct schema terminal_schema = SCHEMA(terminal_size, NULL,
	FIELD_VALUE(terminal_size, rows, "rows", .max = UINT16_MAX),
	FIELD_VALUE(terminal_size, columns, "columns", .max = UINT16_MAX));

static const struct schema header_schema = SCHEMA(added_header, NULL,
	FIELD_VALUE(added_header, host, "host", .required = true),
	FIELD_VALUE(added_header, name, "name", .required = true),
	FIELD_VALUE(added_header, value, "value"));

const struct schema call_args_schema = SCHEMA(call_args, check_labels,
	FIELD_VALUE(call_args, op, "op", .required = true),
	FIELD_VALUE(call_args, workspace, "workspace"),

	FIELD_VALUES(call_args, args, "args"),
	FIELD_VALUES(call_args, env, "env"),
	FIELD_VALUE(call_args, workdir, "workdir"),
	FIELD_VALUE(call_args, user, "user"),
	FIELD_VALUE(call_args, tag, "tag"),
	FIELD_VALUE(call_args, timeout_ms, "timeout_ms", DURATION),
	FIELD_VALUE(call_args, cpu_time_ms, "cpu_time_ms", DURATION),
	FIELD_VALUE(call_args, memory_bytes, "memory_bytes", SIZE),
	FIELD_VALUE(call_args, max_output_bytes, "max_output_bytes", .min = -1, SIZE),
	FIELD_VALUE(call_args, keeps_stdin, "stdin"),
	FIELD_VALUE(call_args, background, "background"),
	FIELD_VALUE(call_args, follow, "follow"),
	FIELD_VALUE(call_args, close, "close"),
	FIELD_VALUE(call_args, all, "all"),
	FIELD_NESTED(call_args, terminal, "terminal", FIELD_POINTER, terminal_schema),
	FIELD_VALUE(call_args, process, "process"),
	FIELD_VALUE(call_args, output_from[0], "stdout_from", .min = -1, SIZE),
	FIELD_VALUE(call_args, output_from[1], "stderr_from", .min = -1, SIZE),
	FIELD_VALUE(call_args, signal, "signal", .max = NSIG - 1),
	FIELD_VALUE(call_args, code, "code"),
	FIELD_VALUE(call_args, context, "context"),
	FIELD_VALUE(call_args, language, "language"),

	FIELD_VALUE(call_args, path, "path"),
	FIELD_VALUE(call_args, target, "target"),
	FIELD_VALUE(call_args, mode, "mode", .max = ALLPERMS),
	FIELD_VALUE(call_args, modified_ms, "modified_ms", SIZE),
	FIELD_VALUE(call_args, depth, "depth", .min = -1, .max = INT16_MAX),
	FIELD_VALUE(call_args, recursive, "recursive"),
	FIELD_VALUE(call_args, port, "port", .min = 1, .max = UINT16_MAX),

	FIELD_VALUES(call_args, exclude, "exclude"),
	FIELD_VALUE(call_args, include_protected, "include_protected"),
	FIELD_VALUE(call_args, force, "force"),

	FIELD_PAIRS(call_args, labels, "labels"),
	FIELD_VALUE(call_args, expires_in_ms, "expires_in_ms", .min = -1, DURATION),
	FIELD_NAMED(call_args, on_expiry, "on_expiry", FIELD_ENUM, expiry_names),
	FIELD_VALUES(call_args, allow, "allow"),
	FIELD_VALUES(call_args, deny, "deny"),
	FIELD_VALUES(call_args, allow_read, "allow_read"),
	FIELD_VALUES(call_args, secrets, "secrets"),
	FIELD_NESTED(call_args, headers, "headers", FIELD_LIST, header_schema),
	FIELD_VALUES(call_args, names, "names"),
	FIELD_VALUE(call_args, snapshot, "snapshot"),
	FIELD_VALUE(call_args, template, "template"),
	FIELD_VALUE(call_args, home, "home", .check = check_home),
	FIELD_VALUE(call_args, idle_timeout_ms, "idle_timeout_ms", DURATION),
	FIELD_VALUE(call_args, disk_bytes, "disk_bytes", SIZE),
	FIELD_VALUE(call_args, millicpus, "millicpus", SIZE));
/* clang-format on */
