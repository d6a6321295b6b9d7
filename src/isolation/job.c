#include "isolation/job.h"

#include "base/cleanup.h"
#include "base/file.h"
#include "base/number.h"
#include "base/text.h"

/* clang-format off */
const struct oci_type job_type = OCI_TYPE(job, NULL,
	OCI_NESTED(job, config, "config", OCI_INLINE, oci_config_type),
	OCI_NESTED(job, profile, "profile", OCI_INLINE, profile_type),
	OCI_VALUES(job, filters[0], "first_filter"),
	OCI_VALUES(job, filters[1], "second_filter"),
	OCI_VALUE(job, sealed_network, "sealed_network"),
	OCI_VALUE(job, reaper, "reaper"));
/* clang-format on */

int job_parse(struct arena *arena, struct file_text text, struct job *job, struct error *err)
{
	struct json_document doc = { "the job", text.data, text.size, .raw_strings = true };
	struct json_error fault;

	if (json_parse(arena, &doc, &fault) < 0 ||
	    oci_decode(&(struct oci_decoder){ arena, &doc }, doc.root, &job_type, job, &fault) < 0)
		return error_set(err, EINVAL, "%s", fault.text);
	return job->config.process ? 0 : error_set(err, EINVAL, "the job has no process");
}

int job_load(struct arena *arena, int argc, char **argv, struct job *job, struct error *err)
{
	struct file_text text;
	uint64_t number = 0;

	if (argc != 5 || number_parse(argv[2], INT32_MAX, &number, err) < 0)
		return error_set(err, EINVAL, "only sbx-runtime starts this program");
	AUTO_FD int fd = (int)number;
	*job = (struct job){ .exec = text_equal(argv[1], "exec"), .program = argv[3] };
	TRY(file_read_fd(arena, fd, "the job", JSON_MAX_BYTES, &text, err));
	TRY(job_parse(arena, text, job, err));

	LIST_EACH(entry, job->config.process->env)
		if (text_starts(*entry, "HOME="))
			return 0;
	*LIST_PUSH(arena, &job->config.process->env) = argv[4];
	return 0;
}
