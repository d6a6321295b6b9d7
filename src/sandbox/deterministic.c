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
 * Chooses `count` CPUs, starting at the current one so that parallel runs spread over the machine.
 */
static int choose_cpus(int count, cpu_set_t *chosen, struct error *err)
{
	cpu_set_t allowed;

	if (sched_getaffinity(0, sizeof allowed, &allowed) < 0)
		return error_sys(err, "find the CPUs");
	if (CPU_COUNT(&allowed) < count)
		return error_set(err, ERANGE,
				 "--deterministic: %d CPUs are asked for, and there are only %d",
				 count, CPU_COUNT(&allowed));
	for (int cpu = MAX(sched_getcpu(), 0); CPU_COUNT(chosen) < count;
	     cpu = (cpu + 1) % CPU_SETSIZE)
		if (CPU_ISSET(cpu, &allowed))
			CPU_SET(cpu, chosen);
	return 0;
}

int sandbox_make_deterministic(struct arena *arena, struct preparation *prep, struct error *err)
{
	struct oci_process *process = prep->config.process;
	int count = (int)howmany(profile_limit(&prep->profile, LIMIT_CPUS, 0), 1000) ?: 1;
	cpu_set_t *cpus = ARENA_NEW(arena, cpu_set_t);

	ARRAY_EACH(variable, fixed_env)
		*LIST_PUSH(arena, &process->env) = *variable;
	*LIST_PUSH(arena, &process->rlimits) =
		(struct oci_rlimit){ RLIMIT_STACK, STACK_BYTES, STACK_BYTES };
	prep->options.fixed_addresses = true;

	/* Programs count CPUs by their affinity or, through libc, by this file.  Set both. */
	prep->options.cpus = cpus;
	*LIST_PUSH(arena, &prep->options.files) = (struct plan_file){
		"/.cpus-online",
		count > 1 ? arena_printf(arena, "0-%d\n", count - 1) : "0\n",
		.bind_over = "/sys/devices/system/cpu/online",
	};
	return choose_cpus(count, cpus, err);
}

static void add(SHA2_CTX *hash, const char *text)
{
	SHA256Update(hash, (const uint8_t *)(text ?: ""), strlen(text ?: "") + 1);
}

/*
 * The digest is taken before hardening, which adds only what follows from these inputs and what
 * must differ between runs, such as ids.
 */
const char *sandbox_digest(struct arena *arena, const struct preparation *prep)
{
	char hex[SHA256_DIGEST_STRING_LENGTH];
	SHA2_CTX hash;

	SHA256Init(&hash);
	add(&hash, PACKAGE_VERSION);
	add(&hash, schema_to_text(arena, &profile_schema, &prep->profile, JSON_COMPACT));
	add(&hash, schema_to_text(arena, &oci_config_schema, &prep->config, JSON_COMPACT));
	LIST_EACH(file, prep->options.files) {
		add(&hash, file->path);
		add(&hash, file->content ?: file->link ?: file->overlay_of);
	}
	return arena_printf(arena, "sha256:%s", SHA256End(&hash, hex));
}
