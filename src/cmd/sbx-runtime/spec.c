/* The command `spec`, which writes a default config.json. */
#include <fcntl.h>

#include "base/cleanup.h"
#include "base/file.h"
#include "base/path.h"
#include "base/text.h"
#include "cmd/sbx-runtime/command.h"
#include "sandbox/default_config.h"

struct options {
	const char *bundle;
	bool rootless;
};

static int spec(struct invocation *call, struct error *err)
{
	const struct options *options = call->options;
	struct arena *arena = call->rt->arena;
	const char *path = path_from(arena, options->bundle ?: ".", "config.json");
	struct oci_config config;

	default_config(arena, &config);
	*LIST_PUSH(arena, &config.process->env) = "TERM=xterm";
	if (options->rootless)
		default_config_make_rootless(arena, &config);
	const char *text = schema_to_text(arena, &oci_config_schema, &config, JSON_PRETTY);

	AUTO_FD int fd = open(path, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0666);
	if (fd < 0 && errno == EEXIST)
		return error_set(err, EEXIST, "%s exists; remove it first", path);
	if (fd < 0 || file_write_all(fd, text, strlen(text)) < 0)
		return error_sys(err, "write %s", path);
	return 0;
}

static const struct flag flags[] = {
	FLAG(options, bundle, "bundle", 'b', "DIR", "where to write it (default: here)"),
	FLAG(options, rootless, "rootless", 0, NULL, "for running without root"),
	{ 0 },
};

const struct command command_spec = {
	"spec",
	"",
	"Write a config.json that runs sh in the directory \"rootfs\"",
	.flags = flags,
	.options_size = sizeof(struct options),
	.run = spec,
};
