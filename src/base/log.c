#include "base/log.h"

#include <fcntl.h>
#include <stdarg.h>
#include <stdio.h>

#include "base/cleanup.h"
#include "base/clock.h"
#include "base/file.h"
#include "base/text.h"

static const char *const level_names[] = { "error", "warning", "info", "debug" };

static struct log_options configured;

/* The log is opened for each line, so no descriptor of it can leak to a container or a hook. */
static int open_log(const char *path)
{
	return open(path, O_WRONLY | O_CREAT | O_APPEND | O_CLOEXEC | O_NOCTTY, 0644);
}

int log_configure(const struct log_options *options, struct error *err)
{
	AUTO_FD int fd = options->path ? open_log(options->path) : -1;
	if (options->path && fd < 0)
		return error_sys(err, "open the log file %s", options->path);
	configured = *options;
	return 0;
}

bool log_has_file(void)
{
	return configured.path;
}

static const char *entry_line(struct arena *arena, enum log_level level, const char *message)
{
	char stamp[CLOCK_STAMP_SIZE];

	clock_stamp(stamp);
	if (configured.format)
		return configured.format(arena, level_names[level], message, stamp);
	return arena_printf(arena, "%s %s: %s\n", stamp, level_names[level], message);
}

static const char *stderr_line(struct arena *arena, enum log_level level, const char *message)
{
	if (configured.format && !configured.path)
		return entry_line(arena, level, message);
	if (level == LOG_ERROR)
		return arena_printf(arena, "sbx-runtime: %s\n", message);
	return arena_printf(arena, "sbx-runtime: %s: %s\n", level_names[level], message);
}

void log_write(enum log_level level, const char *fmt, ...)
{
	bool to_file = configured.path && (level != LOG_DEBUG || configured.debug);
	bool to_stderr = level == LOG_ERROR ||
			 (!configured.path && (level == LOG_WARNING || configured.debug));
	if (!to_file && !to_stderr)
		return;

	char raw[2048];
	va_list args;
	va_start(args, fmt);
	vsnprintf(raw, sizeof raw, fmt, args);
	va_end(args);

	AUTO_ARENA struct arena arena = { 0 };
	const char *message = text_printable(&arena, raw);
	AUTO_FD int fd = to_file ? open_log(configured.path) : -1;
	if (fd >= 0) {
		const char *line = entry_line(&arena, level, message);
		file_write_all(fd, line, strlen(line));
	}
	if (to_stderr) {
		const char *line = stderr_line(&arena, level, message);
		file_write_all(STDERR_FILENO, line, strlen(line));
	}
}
