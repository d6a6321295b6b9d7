/* linux.seccomp, compiled, and joined with the allow-list. */
#include "fuzz.h"
#include "seccomp/bundle.h"
#include "seccomp/notify.h"
#include "tests/unit/bpf.h"

static bool passes(uint32_t answer)
{
	return answer == ALLOW || answer == SECCOMP_RET_LOG;
}

static void check_call(const struct oci_seccomp *seccomp, const struct filter *theirs,
		       const struct filter *joined, const char *name, uint64_t argument)
{
	struct seccomp_data call = { seccomp_syscall_resolve_name(name), seccomp_arch_native() };

	if (call.nr < 0)
		return;
	ARRAY_EACH(slot, call.args)
		*slot = argument;

	uint32_t answer = bpf_run(theirs, &call), ours = bpf_run(filter_notifying, &call);
	CHECK(filter_run(theirs, &call) == answer, "the monitor misreads %s", name);
	CHECK(passes(answer) || !filter_always_allows(seccomp, name), "%s gets %#x", name, answer);
	if (!joined->length)
		return;

	uint32_t both = bpf_run(joined, &call), wanted = ours == ALLOW ? answer : ours;
	CHECK(both == wanted || (both == (SECCOMP_RET_USER_NOTIF | (wanted & SECCOMP_RET_DATA)) &&
				 wanted == ERRNO(wanted & SECCOMP_RET_DATA)),
	      "joined, %s gets %#x in place of %#x", name, both, wanted);
}

void fuzz_one(const char *data, size_t size)
{
	struct oci_seccomp seccomp;
	struct filter theirs, joined = { 0 };

	if (decode(arena_copy_text(arena, data, size), &oci_seccomp_schema, &seccomp) < 0 ||
	    filter_compile(arena, &seccomp, size % 2, &theirs, err) < 0)
		return;
	if (!filter_kills(&seccomp) && !filter_notifies(&seccomp))
		joined = filter_join(arena, filter_notifying, &theirs);

	check_call(&seccomp, &theirs, &joined, "mount", 0);
	check_call(&seccomp, &theirs, &joined, "sendmsg", 0);
	LIST_EACH(rule, seccomp.syscalls) {
		LIST_EACH(name, rule->names) {
			check_call(&seccomp, &theirs, &joined, *name, 0);
			LIST_EACH(arg, rule->args)
				check_call(&seccomp, &theirs, &joined, *name, arg->value);
		}
	}
}

/* libseccomp loses some of the rules that it merges. */
const char *__lsan_default_suppressions(void); /* NOLINT(*-reserved-identifier,cert-dcl*) */
const char *__lsan_default_suppressions(void)  /* NOLINT(*-reserved-identifier,cert-dcl*) */
{
	return "leak:libseccomp";
}
