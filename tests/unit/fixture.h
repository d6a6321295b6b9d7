/* Configs and policies from text, hardened and planned for an imaginary host. */
#pragma once

#include "plan/build.h"
#include "policy/harden.h"
#include "policy/policy.h"
#include "unit.h"

#define EVERY_FIELD "tests/unit/every-field.json"
#define SAMPLES "tests/unit/samples/"

#define PROCESS(members) "'process':{'args':['sh'],'cwd':'/'," members "}"
#define LINUX(members) "'linux':{" members "}"
#define RESOURCES(members) LINUX("'resources':{" members "}")
#define MOUNT(type, destination, options) \
	"'mounts':[{'type':'" type "','destination':'" destination "','options':[" options "]}]"
#define BIND(source, destination, options)                                           \
	"'mounts':[{'type':'bind','source':'" source "','destination':'" destination \
	"','options':[" options "]}]"

extern const struct host_facts imagined_host;

/* Messages call the text "t.json". */
int document_of(const char *text, size_t size, struct json_document *doc);
int decode(const char *text, const struct schema *type, void *out);
const char *encode(const struct schema *type, const void *object);

/* The text of the smallest config that runs, with more members. */
const char *config_text(const char *members);
struct oci_config *config_of(const char *members);

int policy_of(const char *text, struct policy *policy);

/* A built-in profile by its name, or one with these members of a policy file. */
const struct profile *profile_of(const char *name_or_members);

const struct cgroup_layout *layout_of(bool hybrid);

int harden(const struct profile *profile, struct oci_config *config, struct hardener *h);

/* Plans the config as it is, without hardening it. */
int plan_of(const struct profile *profile, const struct oci_config *config, bool hybrid,
	    struct plan *plan);

/* " file=value;" for each, with " or" in place of ";" before a fallback. */
const char *settings_text(const cgroup_settings *settings);
