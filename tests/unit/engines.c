/* The files that real engines passed to a runtime, from the folder in SBX_ENGINE_CONFIGS. */
#include <glob.h>
#include <stdlib.h>

#include "bpf.h"
#include "fixture.h"
#include "seccomp/bundle.h"
#include "json/document.h"

static void for_each_file(const char *suffix, void (*check)(const char *path))
{
	const char *dir = getenv("SBX_ENGINE_CONFIGS");
	glob_t found;

	if (!dir || glob(FORMAT("%s/*.%s.json", dir, suffix), 0, NULL, &found) != 0)
		unit_skip("SBX_ENGINE_CONFIGS names no folder of engines' configs");
	for (size_t i = 0; i < found.gl_pathc; i++)
		check(found.gl_pathv[i]);
	globfree(&found);
}

static void check_config(const char *path)
{
	static const char *const profiles[] = { "oci", "build", "strict" };
	struct oci_config config;
	struct hardener h;
	struct plan plan;

	ARRAY_EACH(name, profiles) {
		const struct profile *profile = profile_of(*name);

		config = (struct oci_config){ 0 };
		MUST(document_load(arena, path, &oci_config_schema, &config, err));
		CHECK(harden(profile, &config, &h) == 0 &&
			      plan_of(profile, &config, false, &plan) == 0 &&
			      plan_of(profile, &config, true, &plan) == 0,
		      "%s under %s: %s", path, *name, err->text);
		MUST(harden(profile, &config, &h));
		CHECK(!h.changes.count, "%s: %s changes again", path, h.changes.items[0].field);
	}
	assert_true(plan.process.no_new_privs && !plan.process.creds.bounding);
	if (!config.os.seccomp)
		return;

	struct filter filter;
	MUST(filter_compile(arena, config.os.seccomp, true, &filter, err));
	assert_int_equal(bpf_call(&filter, "execve", 0, 0), ALLOW);
	assert_int_equal(bpf_call(&filter, "kexec_load", 0, 0) & SECCOMP_RET_ACTION_FULL, ERRNO(0));
}

static void check_process(const char *path)
{
	struct oci_config *config = config_of("");
	struct hardener h;
	struct plan plan;

	*config->process = (struct oci_process){ 0 };
	MUST(document_load(arena, path, &oci_process_schema, config->process, err));
	MUST(harden(profile_of("strict"), config, &h));
	MUST(plan_of(profile_of("strict"), config, false, &plan));
	assert_true(plan.process.no_new_privs && !plan.process.creds.bounding);
}

static void check_resources(const char *path)
{
	struct oci_resources resources = { 0 };
	cgroup_settings settings = { 0 };

	MUST(document_load(arena, path, &oci_resources_schema, &resources, err));
	MUST(plan_resources(arena, &resources, layout_of(false), true, &settings, err));
	CONTAINS(path, settings_text(&settings), "memory.max= && cpu.max= && !weight");
}

TEST(engines_configs_harden_and_plan)
{
	for_each_file("config", check_config);
}

TEST(engines_processes_harden_and_plan)
{
	for_each_file("process", check_process);
}

TEST(engines_updates_plan)
{
	for_each_file("resources", check_resources);
}
