/* The filters that bundles ask for, and their cache. */
#include <inttypes.h>
#include <sys/stat.h>

#include "base/cleanup.h"
#include "base/file.h"
#include "bpf.h"
#include "fixture.h"
#include "seccomp/cache.h"

#define DENYING(rules) "'defaultAction':'SCMP_ACT_ERRNO','syscalls':[" rules "]"
#define ALLOWS(names, args) "{'names':[" names "],'action':'SCMP_ACT_ALLOW','args':[" args "]}"
#define ARG(index, op, value) "{'index':" #index ",'op':'SCMP_CMP_" #op "','value':" #value "}"

static const struct oci_seccomp *seccomp_of(const char *members)
{
	return config_of(FORMAT(LINUX("'seccomp':{%s}"), members))->os.seccomp;
}

static const struct filter *compiled(const char *members, bool native_only)
{
	struct filter *filter = ARENA_NEW(arena, struct filter);

	MUST(filter_compile(arena, seccomp_of(members), native_only, filter, err));
	return filter;
}

TEST(bundle_filter_actions)
{
	static const struct {
		const char *name, *errno_ret;
		uint32_t action;
	} rows[] = {
		{ "ALLOW", "null", ALLOW },
		{ "ERRNO", "null", ERRNO(EPERM) },
		{ "ERRNO", "0", ERRNO(0) },
		{ "ERRNO", "4094", ERRNO(4094) },
		{ "KILL", "null", SECCOMP_RET_KILL_THREAD },
		{ "KILL_THREAD", "null", SECCOMP_RET_KILL_THREAD },
		{ "KILL_PROCESS", "null", KILL },
		{ "LOG", "null", SECCOMP_RET_LOG },
		{ "NOTIFY", "null", SECCOMP_RET_USER_NOTIF },
		{ "TRACE", "7", SECCOMP_RET_TRACE | 7 },
		{ "TRAP", "null", SECCOMP_RET_TRAP },
	};

	ARRAY_EACH(fallback, rows) {
		ARRAY_EACH(rule, rows) {
			const char *text = FORMAT(
				"'defaultAction':'SCMP_ACT_%s','defaultErrnoRet':%s,'syscalls':"
				"[{'names':['invented','getcpu'],'action':'SCMP_ACT_%s',"
				"'errnoRet':%s}]",
				fallback->name, fallback->errno_ret, rule->name, rule->errno_ret);
			const struct filter *filter = compiled(text, true);

			CHECK(bpf_call(filter, "getcpu", 0, 0) == rule->action &&
				      bpf_call(filter, "read", 0, 0) == fallback->action,
			      "%s", text);
		}
	}
}

TEST(bundle_filter_operators_compare_64_bits)
{
	static const char *const operators[] = { "EQ", "NE", "LT", "LE", "GT", "GE", "MASKED_EQ" };
	static const uint64_t values[] = { 0,           5,           6,           UINT32_MAX,
					   0x100000000, 0x100000005, 0x200000004, UINT64_MAX };

	ARRAY_EACH(op, operators) {
		ARRAY_EACH(value, values) {
			const char *text = FORMAT(
				DENYING(ALLOWS("'kill','fchroot'",
					       "{'index':1,'op':'SCMP_CMP_%s',"
					       "'value':%" PRIu64 ",'valueTwo':%" PRIu64 "}")),
				*op, *value, *value & 0x100000005);
			const struct filter *filter = compiled(text, true);

			ARRAY_EACH(arg, values) {
				bool truths[] = { *arg == *value, *arg != *value,
						  *arg<*value, *arg <= *value, *arg> * value,
						  *arg >= *value,
						  (*arg & *value) == (*value & 0x100000005) };

				CHECK(bpf_call(filter, "kill", random_bits(), *arg) ==
					      (truths[op - operators] ? ALLOW : ERRNO(EPERM)),
				      "%s with %#" PRIx64, text, *arg);
				/* This call is too new for most versions of libseccomp. */
				CHECK(bpf_call(filter, "fchroot", random_bits(), *arg) ==
					      bpf_call(filter, "kill", 0, *arg),
				      "fchroot: %s with %#" PRIx64, text, *arg);
			}
		}
	}
}

TEST(bundle_filter_conditions_hold_together)
{
	const struct filter *both =
		compiled(DENYING(ALLOWS("'kill'", ARG(0, EQ, 1) "," ARG(1, EQ, 2))), true);
	const struct filter *either =
		compiled(DENYING(ALLOWS("'kill'", ARG(0, EQ, 1) "," ARG(0, EQ, 2))), true);

	for (uint64_t a = 0; a < 4; a++) {
		for (uint64_t b = 0; b < 4; b++) {
			assert_int_equal(bpf_call(both, "kill", a, b) == ALLOW, a == 1 && b == 2);
			assert_int_equal(bpf_call(either, "kill", a, b) == ALLOW, a == 1 || a == 2);
		}
	}

	/* Taken as alternatives, these two would allow everything. */
	const char *range = DENYING(ALLOWS("'kill'", ARG(0, GT, 1) "," ARG(0, LT, 5)));
	REFUSED(filter_compile(arena, seccomp_of(range), true, &(struct filter){ 0 }, err), EINVAL,
		"syscalls[0]: kill: argument 0 has two conditions");
}

TEST(bundle_filter_applies_rules_for_calls_newer_than_libseccomp)
{
	const struct filter *filter = compiled(
		DENYING(ALLOWS("'mseal'", "") "," ALLOWS(
			"'listns'", ARG(0, EQ, 1) "," ARG(
					    1, GT, 2)) "," ALLOWS("'file_getattr'",
								  ARG(0, EQ, 1) "," ARG(0, EQ, 2))),
		true);

	for (uint64_t a = 0; a < 4; a++) {
		for (uint64_t b = 0; b < 4; b++) {
			assert_int_equal(bpf_call(filter, "listns", a, b) == ALLOW,
					 a == 1 && b > 2);
			assert_int_equal(bpf_call(filter, "file_getattr", a, b) == ALLOW,
					 a == 1 || a == 2);
		}
	}
	assert_int_equal(bpf_call(filter, "mseal", 0, 0), ALLOW);
	assert_int_equal(bpf_call(filter, "setxattrat", 0, 0), ERRNO(EPERM));
	assert_int_equal(bpf_call(filter, "fchroot", 0, 0), ERRNO(ENOSYS));
}

#define REFUSING(names)                                                 \
	"'defaultAction':'SCMP_ACT_ALLOW','syscalls':[{'names':[" names \
	"],'action':'SCMP_ACT_ERRNO'}]"

TEST(bundle_filter_that_refuses_an_unknown_name_hides_every_unknown_number)
{
	const struct filter *known = compiled(REFUSING("'listns'"), true);
	const struct filter *unknown = compiled(REFUSING("'listns','invented'"), true);

	for (int number = 335; number < CALL_NUMBERS; number++) {
		struct seccomp_data call = { number, seccomp_arch_native() };
		uint32_t action = number == 470 ? ERRNO(EPERM) : ALLOW;

		assert_int_equal(bpf_run(known, &call), action);
		assert_int_equal(bpf_run(unknown, &call),
				 *call_name(call.arch, number) ? action : ERRNO(ENOSYS));
	}
}

/* Lists both short and long, since the long ones are laid out as a tree. */
TEST(bundle_filter_gives_enosys_above_the_newest_call)
{
	for (int round = 0; round < 12; round++) {
		bool named[CALL_NUMBERS] = { 0 };
		const char *names = "'invented'";
		int newest = 0;

		for (int left = 2 + round * round; left--;) {
			int number = (int)random_below(440);
			const char *name = call_name(seccomp_arch_native(), number);

			names = FORMAT("%s,'%s'", names, name);
			named[number] = *name;
			newest = *name && number > newest ? number : newest;
		}
		const struct filter *filter =
			compiled(FORMAT(DENYING(ALLOWS("%s", "")), names), true);
		for (int number = 0; number < CALL_NUMBERS && newest; number++) {
			uint32_t refusal = ERRNO(number > newest ? ENOSYS : EPERM);

			CHECK(bpf_run(filter,
				      &(struct seccomp_data){ number, seccomp_arch_native() }) ==
				      (named[number] ? ALLOW : refusal),
			      "call %d under %s", number, names);
		}
	}
}

#ifdef __x86_64__
TEST(bundle_filter_other_abis)
{
	static const char text[] =
		"'architectures':['SCMP_ARCH_X86','SCMP_ARCH_X32','SCMP_ARCH_S390']," DENYING(
			ALLOWS("'getpid','socket'", ""));
	static const struct {
		struct seccomp_data call;
		uint32_t action;
	} rows[] = {
		{ { 20, SCMP_ARCH_X86 }, ALLOW },  /* getpid */
		{ { 359, SCMP_ARCH_X86 }, ALLOW }, /* socket, which also has a multiplexed form */
		{ { 3, SCMP_ARCH_X86 }, ERRNO(EPERM) },
		{ { 435, SCMP_ARCH_X86 }, ERRNO(ENOSYS) },
		{ { X32_BIT | 39, SCMP_ARCH_X86_64 }, ALLOW },
		{ { X32_BIT | 435, SCMP_ARCH_X86_64 }, ERRNO(ENOSYS) },
		{ { X32_BIT | 520, SCMP_ARCH_X86_64 }, ERRNO(EPERM) },
	};
	const struct filter *all = compiled(text, false), *native = compiled(text, true);

	ARRAY_EACH(row, rows)
		CHECK(bpf_run(all, &row->call) == row->action &&
			      bpf_run(native, &row->call) == KILL,
		      "call %#x gets %#x, and if native only %#x", row->call.nr,
		      bpf_run(all, &row->call), bpf_run(native, &row->call));
}

TEST(bundle_filter_refuses_a_recent_call_in_every_abi)
{
	const struct filter *filter = compiled(
		"'architectures':['SCMP_ARCH_X86','SCMP_ARCH_X32'],'defaultAction':'SCMP_ACT_ALLOW',"
		"'syscalls':[{'names':['listns'],'action':'SCMP_ACT_ERRNO','args':[" ARG(0, EQ,
											 7) "]}]",
		false);
	static const struct {
		struct seccomp_data call;
		uint32_t action;
	} rows[] = {
		{ { 470, SCMP_ARCH_X86_64, .args = { 7 } }, ERRNO(EPERM) },
		{ { 470, SCMP_ARCH_X86_64, .args = { 0x100000007 } }, ALLOW },
		{ { 470, SCMP_ARCH_X86, .args = { 0x100000007 } }, ERRNO(EPERM) },
		{ { 470, SCMP_ARCH_X86, .args = { 8 } }, ALLOW },
		{ { X32_BIT | 470, SCMP_ARCH_X86_64, .args = { 7 } }, ERRNO(EPERM) },
		{ { 470, SCMP_ARCH_ARM, .args = { 7 } }, KILL },
	};

	ARRAY_EACH(row, rows)
		CHECK(bpf_run(filter, &row->call) == row->action, "row %td", row - rows);
}
#endif

static void check_cached(const char *members, bool native_only)
{
	const struct filter *fresh = compiled(members, native_only);
	struct filter got = { 0 };

	MUST(filter_compile_cached(arena, scratch_path(""), seccomp_of(members), native_only, &got,
				   err));
	assert_int_equal(got.length, fresh->length);
	assert_memory_equal(got.code, fresh->code, got.length * sizeof *got.code);
}

static size_t cache_entries(const char **last)
{
	AUTO_DIR DIR *dir = file_open_dir(scratch_fd(), ".");
	size_t count = 0;

	for (const struct dirent *entry; (entry = file_next_entry(dir)); count++)
		*last = FORMAT("%s", entry->d_name);
	return count;
}

TEST(bundle_filter_cache_is_used_and_survives_damage)
{
	static const char members[] = DENYING(ALLOWS("'kill'", ARG(0, EQ, 1)));
	struct file_text entry = { 0 };
	struct stat before, after;
	const char *name = "";

	check_cached(members, true);
	assert_int_equal(cache_entries(&name), 1);
	MUST(fstatat(scratch_fd(), name, &before, 0));
	check_cached(members, true);
	MUST(fstatat(scratch_fd(), name, &after, 0));
	assert_int_equal(before.st_ino, after.st_ino);

	MUST(file_read(arena, scratch_fd(), name, 1 << 20, &entry, err));
	for (size_t at = 0; at < entry.size; at += at < 16 ? 1 : 1 + random_below(8)) {
		unsigned char *damaged = arena_copy(arena, entry.data, entry.size);

		damaged[at] ^= 1U << random_below(8);
		scratch_write(name, damaged, entry.size);
		check_cached(members, true);
		scratch_write(name, entry.data, at);
		check_cached(members, true);
	}
}

TEST(bundle_filter_cache_is_bounded_and_never_mixes_filters_up)
{
	const char *name;

	for (int value = 0; value < 100; value++) {
		const char *members =
			FORMAT("'architectures':['SCMP_ARCH_X86','SCMP_ARCH_ARM'],"
			       "'defaultAction':'SCMP_ACT_ERRNO','defaultErrnoRet':%d",
			       value);
		check_cached(members, false);
		check_cached(members, true);
	}
	assert_in_range(cache_entries(&name), 2, 64);
}

TEST(bundle_filter_cache_that_others_can_write_is_not_used)
{
	const char *name;

	MUST(fchmod(scratch_fd(), 0777));
	check_cached(DENYING(""), true);
	assert_int_equal(cache_entries(&name), 0);
}
