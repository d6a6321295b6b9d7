/*
 * The commands `serve` and `batch`, which answer requests from a pool of warm sandboxes, whose
 * interpreters have started already.
 */
#include <fcntl.h>
#include <inttypes.h>
#include <sys/param.h>

#include "base/cleanup.h"
#include "base/clock.h"
#include "base/number.h"
#include "base/text.h"
#include "cmd/sbx-runtime/command.h"
#include "kernel/process.h"
#include "pool/service.h"
#include "workspace/reception.h"

enum { USUAL_WARM = 4, JOBS_FOR_EACH_CPU = 4, REDRAW_MS = 100 };
enum { USUAL_WORKSPACES = 256, MOST_WORKSPACES = 1 << 16 };
enum { LEAST_MAX_REQUEST = 1 << 10, MOST_MAX_REQUEST = 1 << 30 };

struct options {
	struct pool_config config;
	const char *socket, *warm, *jobs, *max_request;
	bool until_eof;
	struct ceiling workspaces;
	const char *max_workspaces, *workspace_memory, *idle_timeout;
};

#define SANDBOX(member, ...) FLAG(options, config.sandbox.member, __VA_ARGS__)

/* clang-format off */
#define POOL_FLAGS                                                                                \
	FLAG(options, config.preloads, "preload", 0, "MODULE,...",                                \
	     "import these ahead of each request; node:NAME for Node"),                           \
	FLAG(options, config.no_fork, "no-fork", 0, NULL, "start a new Python for each request"), \
	SANDBOX(image, "image", 0, "NAME", "an OCI image, pulled if it is absent"),               \
	SANDBOX(rootfs, "rootfs", 0, "DIR", "a directory to use as a read-only image"),           \
	SANDBOX(user, "user", 'u', "USER[:GROUP]", "who runs the requests"),                      \
	SANDBOX(workdir, "workdir", 'w', "DIR", "the working directory (default /sandbox)"),      \
	SANDBOX(isolation, "isolation", 0, "process|gvisor|microvm|wasm", "the isolation level"), \
	SANDBOX(overlays, "overlay", 0, "SRC:DST", "share a directory, but not changes"),         \
	SANDBOX(env_files, "env-file", 0, "FILE", "set the variables in this file"),              \
	SANDBOX(from, "from", 0, "NAME", "start from this snapshot"),                             \
	SANDBOX(ro_binds, "ro-bind", 0, "SRC:DST", "share a file or directory, read-only"),          \
	SANDBOX(allow, "allow", 0, "DESTINATION", "a host, *.domain or range to reach"),          \
	SANDBOX(allow_read, "allow-read", 0, "DESTINATION", "the same, for GET and HEAD only"),   \
	SANDBOX(secrets, "secret", 0, "NAME@HOST", "use $NAME at HOST, unseen inside"),           \
	SANDBOX(deny, "deny", 0, "DESTINATION", "an exception to --allow"),                         \
	SANDBOX(env, "env", 'e', "NAME[=VALUE]", "set a variable, or pass yours on"),             \
	SANDBOX(deterministic, "deterministic", 0, NULL,                                          \
		"fix addresses, hash seeds, time zone and CPU count"),                            \
	SANDBOX(limits[LIMIT_CPU_TIME], "cpu-time", 0, "SECONDS", "the most CPU time for a run"), \
	SANDBOX(limits[LIMIT_CPUS], "cpus", 0, "N", "CPUs' worth of time for each (default 1)"),  \
	SANDBOX(limits[LIMIT_PIDS], "pids", 0, "N", "processes and threads (default 512)"),       \
	SANDBOX(limits[LIMIT_OUTPUT], "max-output", 0, "SIZE", "on each stream (default 10MiB)"), \
	FLAG(options, max_request, "max-request", 0, "SIZE", "of one line (default 16MiB)"),      \
	SANDBOX(limits[LIMIT_DISK], "disk", 0, "SIZE", "for files (default 64MiB; image: 4GiB)")

static const struct flag serve_flags[] = {
	FLAG(options, socket, "socket", 0, "PATH", "where to listen (required)"),
	FLAG(options, warm, "warm", 0, "N", "sandboxes kept ready for each language (default 4)"),
	FLAG(options, jobs, "jobs", 'j', "N", "requests that run at once (default: 4 for each CPU)"),
	FLAG(options, until_eof, "until-eof", 0, NULL, "end when the pipe on standard input closes"),
	POOL_FLAGS,
	FLAG(options, max_workspaces, "max-workspaces", 0, "N", "that clients may have (default 256)"),
	FLAG(options, workspace_memory, "workspace-memory", 0, "SIZE", "for each (default 512MiB)"),
	FLAG(options, idle_timeout, "idle-timeout", 0, "SECONDS", "end one after this with no client (default 1h)"),
	FLAG(options, workspaces.templates, "template", 0, "PATTERN", "stored images and snapshots that they may start from"),
	{ 0 },
};

static const struct flag batch_flags[] = {
	FLAG(options, jobs, "jobs", 'j', "N", "requests that run at once (default: 1 for each CPU)"),
	POOL_FLAGS,
	{ 0 },
};
/* clang-format on */

static int read_count(const char *option, const char *text, size_t usual, size_t least, size_t most,
		      size_t *count, struct error *err)
{
	uint64_t value = MIN(usual, most);

	if (text && (number_parse_count(text, most, &value, err) < 0 || value < least))
		return error_set(err, EINVAL, "--%s: expected a whole number from %zu to %zu",
				 option, least, most);
	*count = value;
	return 0;
}

static int read_max_request(const char *text, uint64_t *bytes, struct error *err)
{
	if (text && (number_parse_size(text, bytes, err) < 0 || *bytes < LEAST_MAX_REQUEST ||
		     *bytes > MOST_MAX_REQUEST))
		return error_set(err, EINVAL, "--max-request: expected a size from 1KiB to 1GiB");
	return 0;
}

static int open_pool(const struct invocation *call, size_t usual_jobs, struct pool *pool,
		     struct error *err)
{
	const struct options *options = call->options;

	pool->config = options->config;
	pool->config.rt = call->rt;
	TRY(read_count("jobs", options->jobs, usual_jobs, 1, POOL_MAX_JOBS, &pool->jobs, err));
	TRY(read_count("warm", options->warm, options->socket ? USUAL_WARM : 2 * pool->jobs, 0,
		       POOL_MAX_WARM, &pool->warm, err));
	TRY(read_max_request(options->max_request, &pool->max_request, err));
	return pool_open(pool, err);
}

/* Starts the process that takes calls about workspaces. */
static int open_reception(const struct invocation *call, struct reception *reception,
			  struct error *err)
{
	struct options *options = call->options;
	struct ceiling *ceiling = &options->workspaces;
	const char **limits = ceiling->sandbox.limits;
	size_t count = 0;

	TRY(read_count("max-workspaces", options->max_workspaces, USUAL_WORKSPACES, 0,
		       MOST_WORKSPACES, &count, err));
	ceiling->rt = call->rt;
	ceiling->max_workspaces = (uint32_t)count;
	ceiling->sandbox = options->config.sandbox;
	limits[LIMIT_MEMORY] = options->workspace_memory;
	limits[LIMIT_IDLE_TIMEOUT] = options->idle_timeout;
	/* A workspace's commands are its runs. */
	limits[LIMIT_EXEC_CPU_TIME] = limits[LIMIT_CPU_TIME];
	limits[LIMIT_CPU_TIME] = NULL;
	return reception_start(ceiling, options->socket, reception, err);
}

static int serve(struct invocation *call, struct error *err)
{
	const struct options *options = call->options;
	AUTO_POOL struct pool pool = POOL_INIT;
	struct reception reception;

	if (!options->socket)
		return error_set(err, EINVAL, "serve: pass --socket PATH");
	TRY(open_reception(call, &reception, err));
	int result = open_pool(call, JOBS_FOR_EACH_CPU * process_count_cpus(), &pool, err);
	if (result >= 0)
		result = service_run_socket(&pool, options->socket,
					    options->until_eof ? STDIN_FILENO : -1, reception.fd,
					    err);
	reception_stop(&reception);
	return result;
}

struct progress {
	struct observer observer;
	bool live; /* redraw while running; false if the results go to a terminal */
	int64_t started_ms, drawn_ms;
	uint64_t total, counts[VERDICTS];
};

static void draw(const struct progress *p)
{
	const char *separator = ": ";

	fprintf(stderr, "\r\033[K%" PRIu64 " answered in %.1f s", p->total,
		(double)(clock_now_ms() - p->started_ms) / 1000);
	for (enum verdict verdict = 0; verdict < COUNT_OF(p->counts); verdict++) {
		if (p->counts[verdict]) {
			fprintf(stderr, "%s%" PRIu64 " %s", separator, p->counts[verdict],
				result_verdict_name(verdict));
			separator = ", ";
		}
	}
}

static void count_answer(struct observer *self, enum verdict verdict)
{
	struct progress *p = (struct progress *)self;

	p->total++;
	p->counts[verdict]++;
	if (p->live && clock_now_ms() - p->drawn_ms >= REDRAW_MS) {
		p->drawn_ms = clock_now_ms();
		draw(p);
	}
}

static int batch(struct invocation *call, struct error *err)
{
	const char *path = call->operands.count ? call->operands.items[0] : "-";
	struct progress progress = { { count_answer }, !isatty(STDOUT_FILENO), clock_now_ms() };
	bool shown = isatty(STDERR_FILENO);
	AUTO_POOL struct pool pool = POOL_INIT;

	AUTO_FD int fd = text_equal(path, "-") ? fcntl(STDIN_FILENO, F_DUPFD_CLOEXEC, 0) :
						 open(path, O_RDONLY | O_CLOEXEC | O_NOCTTY);
	if (fd < 0)
		return error_sys(err, "open %s", path);
	TRY(open_pool(call, process_count_cpus(), &pool, err));

	int result =
		service_run_file(&pool, fd, STDOUT_FILENO, shown ? &progress.observer : NULL, err);
	if (shown) {
		draw(&progress);
		fputc('\n', stderr);
	}
	return result;
}

#define LINES_HELP                                                                     \
	"A request is one line of JSON, and only its code_script is required:\n\n"     \
	"  {\"id\": 1, \"code_script\": \"print(6*7)\", \"language\": \"python\",\n"   \
	"   \"timeout_seconds\": 5, \"memory_limit_mb\": 256, \"stdin\": \"\",\n"      \
	"   \"files\": {\"data.csv\": \"BASE64\"}, \"collect\": [\"*.png\"]}\n\n"      \
	"The other languages are node, bash, c, cpp, java, go, rust and typescript.\n" \
	"To compile once and run many tests, give cases in place of stdin:\n\n"        \
	"  \"cases\": [{\"stdin\": \"1 2\\n\", \"expected_stdout\": \"3\\n\"}]\n\n"    \
	"Each request runs in a sandbox of its own and gets one line back, in order."

const struct command command_serve = {
	"serve",
	"--socket PATH",
	"Answer requests on a Unix socket from a pool of warm sandboxes",
	.details = LINES_HELP,
	.flags = serve_flags,
	.options_size = sizeof(struct options),
	.enters = true,
	.run = serve,
};

const struct command command_batch = {
	"batch",
	"[FILE]",
	"Run a file of requests, or standard input, and print the results",
	.details = LINES_HELP "\nThe exit status is 0 if all were answered, whatever the verdicts.",
	.flags = batch_flags,
	.options_size = sizeof(struct options),
	.max_operands = 1,
	.enters = true,
	.run = batch,
};
