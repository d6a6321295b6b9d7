#include "checkpoint/criu.h"

#include <fcntl.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

#include "base/cleanup.h"
#include "base/file.h"
#include "base/path.h"
#include "base/text.h"
#include "json/document.h"

#define MANIFEST "sbx.json"

/* Engines call with no PATH, and CRIU needs tar and ip. */
#define SYSTEM_PATH "/usr/local/sbin:/usr/local/bin:/usr/sbin:/usr/bin:/sbin:/bin"

enum { FORMAT = 1, MAX_LOG_BYTES = 64 << 20 };

static const char *check_version(const void *value)
{
	return *(const uint32_t *)value == FORMAT ? NULL :
						    "it is from a later sbx-runtime; upgrade";
}

static const struct named_value mount_kinds[] = {
	{ "bind", CRIU_BIND },
	{ "mask", CRIU_MASK },
	{ "cgroup", CRIU_CGROUP },
	{ 0 },
};

/* clang-format off */
static const struct schema mount_schema = SCHEMA(criu_mount, NULL,
	FIELD_NAMED(criu_mount, kind, "kind", FIELD_ENUM, mount_kinds, .required = true),
	FIELD_VALUE(criu_mount, name, "name"));

static const struct schema manifest_schema = SCHEMA(criu_manifest, NULL,
	FIELD_VALUE(criu_manifest, version, "version", .required = true, .check = check_version),
	FIELD_NESTED(criu_manifest, profile, "profile", FIELD_INLINE, profile_schema, .required = true),
	FIELD_VALUE(criu_manifest, foreground, "foreground"),
	FIELD_NESTED(criu_manifest, mounts, "mounts", FIELD_LIST, mount_schema),
	FIELD_VALUES(criu_manifest, streams, "streams"));
/* clang-format on */

int criu_save_manifest(struct arena *arena, const char *image_path, struct criu_manifest *manifest,
		       struct error *err)
{
	manifest->version = FORMAT;
	const char *text = schema_to_text(arena, &manifest_schema, manifest, JSON_PRETTY);
	return file_replace(AT_FDCWD, path_from(arena, image_path, MANIFEST), 0600, text,
			    strlen(text), err);
}

int criu_load_manifest(struct arena *arena, const char *image_path, struct criu_manifest *manifest,
		       struct error *err)
{
	int result = document_load(arena, path_from(arena, image_path, MANIFEST), &manifest_schema,
				   manifest, err);
	return result == -ENOENT ?
		       error_add(err, "only a checkpoint that sbx-runtime made can be restored") :
		       result;
}

void criu_add(struct arena *arena, string_list *argv, const char *fmt, ...)
{
	va_list args;

	va_start(args, fmt);
	*LIST_PUSH(arena, argv) = arena_vprintf(arena, fmt, args);
	va_end(args);
}

/* CRIU ignores cgroups: the runtime creates them, with the limits that apply at the restore. */
string_list criu_begin(struct arena *arena, const char *action, const struct criu_options *options)
{
	string_list argv = { 0 };

	criu_add(arena, &argv, "criu");
	criu_add(arena, &argv, "%s", action);
	criu_add(arena, &argv, "--images-dir=%s", options->image_path);
	criu_add(arena, &argv, "--work-dir=%s", options->work_path);
	criu_add(arena, &argv, "--log-file=%s.log", action);
	criu_add(arena, &argv, "-v2");
	criu_add(arena, &argv, "--manage-cgroups=ignore");
	LIST_EACH(word, options->passed)
		*LIST_PUSH(arena, &argv) = *word;
	return argv;
}

int criu_run(struct arena *arena, const string_list *argv, const struct criu_options *options,
	     struct spawn spawn, struct error *err)
{
	const char *log_path = arena_printf(arena, "%s/%s.log", options->work_path, argv->items[1]);
	struct file_text log = { 0 };

	setenv("PATH", arena_printf(arena, "%s:" SYSTEM_PATH, getenv("PATH") ?: SYSTEM_PATH), true);
	spawn.path = argv->items[0];
	spawn.argv = argv->items;
	spawn.envp = (const char *const *)environ;
	spawn.input = "";
	unlink(log_path);
	if (spawn_run(&spawn, err) == 0)
		return 0;

	if (file_read(arena, AT_FDCWD, log_path, MAX_LOG_BYTES, &log, &(struct error){ 0 }) < 0)
		return error_add(err, "this needs root and CRIU 4");
	/*
	 * Quote the second-last error: the last only says that CRIU failed, and early ones may be
	 * harmless.
	 */
	const char *cause = "", *last = "";
	for (const char *at = log.data; (at = strstr(at, "Error (")); at++) {
		cause = *last ? last : at;
		last = at;
	}
	return error_add(err, "%.*s; see %s", (int)strcspn(cause, "\n"), cause, log_path);
}
