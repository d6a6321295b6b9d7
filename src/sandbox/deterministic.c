/* Repeatable runs, and the digest that shows whether two runs were configured alike. */
#include <sha2.h>
#include <sys/param.h>

#include "base/text.h"
#include "sandbox/internal.h"

/* The size of the stack decides where everything else is mapped. */
enum { STACK_BYTES = 8 << 20 };

static const char *const fixed_env[] = {
	"LC_ALL=C.UTF-8",
	"TZ=UTC",
	"PYTHONHASHSEED=0",
	"PERL_HASH_SEED=0",
	"PERL_PERTURB_KEYS=0",
	"SOURCE_DATE_EPOCH=315532800", /* 1980, the earliest that a zip file holds */
};

/*
 * The rlimits that would otherwise come from the caller.  None is above what Linux gives a process
 * by default, since raising a hard limit needs a capability.
 */
static const struct {
	uint32_t type;
	uint64_t value;
} fixed_rlimits[] = {
	{ RLIMIT_AS, RLIM_INFINITY },
	{ RLIMIT_CORE, 0 },
	{ RLIMIT_CPU, RLIM_INFINITY },
	{ RLIMIT_DATA, RLIM_INFINITY },
	{ RLIMIT_FSIZE, RLIM_INFINITY },
	{ RLIMIT_LOCKS, RLIM_INFINITY },
	{ RLIMIT_MEMLOCK, 64 << 10 },
	{ RLIMIT_MSGQUEUE, 400 << 10 },
	{ RLIMIT_NICE, 0 },
	{ RLIMIT_RSS, RLIM_INFINITY },
	{ RLIMIT_RTPRIO, 0 },
	{ RLIMIT_RTTIME, RLIM_INFINITY },
	{ RLIMIT_SIGPENDING, 1024 },
	{ RLIMIT_STACK, STACK_BYTES },
};

/*
 * Sets an rlimit of the workload, and raises the runtime's own soft limit to at least as much.  The
 * monitor inherits that limit for writing the output, and a new user namespace takes it as a cap.
 */
static int fix_rlimit(struct arena *arena, struct oci_process *process, uint32_t type,
		      uint64_t value, struct error *err)
{
	const char *name = named_value_name(oci_rlimit_names, type);
	struct rlimit own;

	*LIST_PUSH(arena, &process->rlimits) =
		(struct oci_rlimit){ .type = type, .soft = value, .hard = value };
	if (getrlimit((int)type, &own) < 0)
		return error_sys(err, "read %s", name);
	if (own.rlim_cur >= value ||
	    setrlimit((int)type, &(struct rlimit){ value, MAX(value, own.rlim_max) }) == 0)
		return 0;
	error_sys(err, "--deterministic: raise %s above the caller's hard limit of %ju", name,
		  (uintmax_t)own.rlim_max);
	return error_add(err, "start the runtime without that limit");
}

static int fix_rlimits(struct arena *arena, struct preparation *prep, struct error *err)
{
	struct oci_process *process = prep->config.process;
	uint64_t files = profile_limit(&prep->profile, LIMIT_FILES, 0 /* asked */);
	uint64_t pids = profile_limit(&prep->profile, LIMIT_PIDS, 0 /* asked */);
	struct rlimit own_files = { 0 }, own_pids = { 0 };

	ARRAY_EACH(limit, fixed_rlimits)
		TRY(fix_rlimit(arena, process, limit->type, limit->value, err));

	/* With "none", the caller's hard limit is all there is, and so is part of the digest. */
	if (getrlimit(RLIMIT_NOFILE, &own_files) < 0 || getrlimit(RLIMIT_NPROC, &own_pids) < 0)
		return error_sys(err, "read the limits on files and processes");
	TRY(fix_rlimit(arena, process, RLIMIT_NOFILE, files ?: own_files.rlim_max, err));

	/* The cgroup's limit must be the lower, because only its refusals are reported. */
	return fix_rlimit(arena, process, RLIMIT_NPROC, pids ? 2 * pids : own_pids.rlim_max, err);
}

int sandbox_make_deterministic(struct arena *arena, struct preparation *prep, struct error *err)
{
	ARRAY_EACH(variable, fixed_env)
		*LIST_PUSH(arena, &prep->config.process->env) = *variable;
	prep->options.fixed_addresses = true;
	return fix_rlimits(arena, prep, err);
}

/* Hashes a string with its NUL, which keeps one string from running into the next. */
static void hash_text(SHA2_CTX *hash, const char *text)
{
	SHA256Update(hash, (const uint8_t *)(text ?: ""), strlen(text ?: "") + 1);
}

/*
 * The digest is taken before hardening, which adds only what follows from these inputs and what
 * must differ between runs, such as ids.
 */
const char *sandbox_digest(struct arena *arena, const struct sandbox_base *base,
			   const struct preparation *prep)
{
	char hex[SHA256_DIGEST_STRING_LENGTH];
	SHA2_CTX hash;

	SHA256Init(&hash);
	hash_text(&hash, PACKAGE_VERSION);
	hash_text(&hash, schema_to_text(arena, &profile_schema, &prep->profile, JSON_COMPACT));
	hash_text(&hash, schema_to_text(arena, &oci_config_schema, &prep->config, JSON_COMPACT));
	LIST_EACH(file, prep->options.files) {
		hash_text(&hash, file->path);
		hash_text(&hash, file->content ?: file->link);
	}
	hash_text(&hash, base->image.id);
	hash_text(&hash, base->snapshot.data_dir);
	return arena_printf(arena, "sha256:%s", SHA256End(&hash, hex));
}
