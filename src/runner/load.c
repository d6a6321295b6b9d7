/* Reading a runner's command line, and the JSON that it names: see protocol/runner_spec.h. */
#include <fcntl.h>

#include "base/cleanup.h"
#include "base/number.h"
#include "base/text.h"
#include "kernel/fds.h"
#include "runner/runner.h"

int runner_load_spec(struct arena *arena, int argc, char **argv, struct runner_spec *spec,
		     struct error *err)
{
	struct file_text text;
	uint64_t number = 0;

	if (argc != 5 || number_parse(argv[2], INT32_MAX, &number, err) < 0)
		return error_set(err, EINVAL, "only sbx-runtime starts this program");
	AUTO_FD int fd = (int)number;
	*spec = (struct runner_spec){ .exec = text_equal(argv[1], "exec"), .program = argv[3] };
	bool has_extra =
		fd != PROGRAM_EXTRA_FD && fcntl(PROGRAM_EXTRA_FD, F_SETFD, FD_CLOEXEC) == 0;
	spec->extra_fd = has_extra ? PROGRAM_EXTRA_FD : -1;
	TRY(file_read_fd(arena, fd, "the runner spec", JSON_MAX_BYTES, &text, err));
	TRY(runner_spec_parse(arena, text, spec, err));

	LIST_EACH(entry, spec->config.process->env)
		if (text_starts(*entry, "HOME="))
			return 0;
	*LIST_PUSH(arena, &spec->config.process->env) = argv[4];
	return 0;
}
