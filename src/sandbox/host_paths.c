/*
 * Chooses the paths of the host that a sandbox without an image sees.
 *
 * Distributions keep parts of their packages in /etc and /var/lib, among the host's secrets.  So
 * only what the tables here name is shared.  Each path that exists costs a mount at every start, so
 * the tables leave out what a tool works without.
 */
#include <fnmatch.h>
#include <glob.h>

#include "base/cleanup.h"
#include "base/path.h"
#include "base/text.h"
#include "isolation/view.h"
#include "sandbox/internal.h"

/* clang-format off */
/* Patterns below /etc, none of which starts with a wildcard. */
static const char *const shared_in_etc[] = {
	/* The C library and the base system. */
	"ld.so.cache", "ld-musl-*.path", "alternatives", "localtime", "zoneinfo", "os-release",
	"mime.types", "protocols", "services", "terminfo", "fonts",
	/* Certificates and TLS settings, without the directories for private keys beside them. */
	"ssl/certs", "ssl/cert.pem", "ssl/ca-bundle.pem", "ssl/openssl.cnf", "ssl/engines.d",
	"ssl/engdef.d", "ssl1.1/certs", "ssl1.1/cert.pem", "ca-certificates/extracted",
	"ca-certificates/trust-source", "pki/tls/certs", "pki/tls/cert.pem", "pki/tls/openssl.cnf",
	"pki/tls/openssl.d", "pki/ca-trust", "pki/trust", "pki/java/cacerts", "crypto-policies",
	/* Java and its build tools. */
	"java", "java-*", "java[0-9]*", "m2.conf", "maven/m2.conf", "maven/logging", "ant.conf",
	"ant.d", "groovy/groovy-starter.conf",
	/* Other languages. */
	"python3*", "matplotlibrc", "perl", "R", "php/*/mods-available", "php/*/cli/conf.d",
	"php/conf.d", "php[0-9]*/conf.d", "php.d", "mono/config", "fpc.cfg", "fpc-*.cfg", "gnucobol",
	"ocamlfind.conf", "ocamlfind.conf.d", "clang", "clang[0-9]*", "ldc2.conf",
	/* Documents, images and browsers. */
	"groff", "texmf", "texlive", "ghostscript", "papersize", "ImageMagick-*",
	"libreoffice/registry", "libreoffice/sofficerc", "chromium", "chromium.d",
};

/* What packages generate when they are installed. */
static const char *const shared_in_var[] = {
	"/var/lib/ca-certificates", "/var/lib/ghc", "/var/lib/ghostscript", "/var/lib/texmf",
};

/* Patterns below /etc for the files in shared directories that may hold a password. */
static const char *const secrets_in_etc[] = {
	"java*/management/jmxremote.[ps]*", "java/*/*/*/management/jmxremote.[ps]*",
	"java/*/*/management/jmxremote.[ps]*", "perl/CPAN/Config.pm", "R/Renviron.site",
	"R/Rprofile.site",
};

/* The same for tools that keep their settings with their programs, and what replaces each file. */
static const struct pair secrets_in_usr[] = {
	{ "/usr/etc/npmrc", "" },
	{ "/usr/pip.conf", "" },
	{ "/usr/local/pip.conf", "" },
	{ "/usr/local/etc/npmrc", "" },
	{ "/usr/local/etc/pip.conf", "" },
	{ "/usr/local/etc/gitconfig", "" },
	{ "/usr/lib/jvm/*/conf/management/jmxremote.password", "" },
	{ "/usr/lib64/jvm/*/conf/management/jmxremote.password", "" },
	{ "/usr/share/maven/conf/settings.xml", "<settings/>\n" },
	{ "/usr/share/java/maven/conf/settings.xml", "<settings/>\n" },
	{ "/usr/share/java/maven-3/conf/settings.xml", "<settings/>\n" },
};
/* clang-format on */

/* Appends the existing paths that match `pattern`. */
static int add_matches(struct arena *arena, const char *pattern, string_list *paths,
		       struct error *err)
{
	glob_t found;
	int result = glob(pattern, 0, NULL, &found);

	for (size_t i = 0; result == 0 && i < found.gl_pathc; i++)
		*LIST_PUSH(arena, paths) = arena_printf(arena, "%s", found.gl_pathv[i]);
	globfree(&found);
	return result && result != GLOB_NOMATCH ? error_set(err, ENOMEM, "list %s", pattern) : 0;
}

/* As add_matches(), below /etc.  With its `names` known, an absent tool costs no system call. */
static int add_matches_in_etc(struct arena *arena, string_list names, const char *pattern,
			      string_list *paths, struct error *err)
{
	const char *rest = strchrnul(pattern, '/');
	const char *first = arena_copy_text(arena, pattern, (size_t)(rest - pattern));

	LIST_EACH(name, names) {
		if (**name != *first || fnmatch(first, *name, 0) != 0)
			continue;
		const char *path = arena_printf(arena, "/etc/%s%s", *name, rest);
		if (*rest)
			TRY(add_matches(arena, path, paths, err));
		else
			*LIST_PUSH(arena, paths) = path;
	}
	return 0;
}

/* Appends `path`, or if it contains one of `secrets`, all its other contents. */
static int add_without(struct arena *arena, const char *path, string_list secrets,
		       string_list *paths, struct error *err)
{
	string_list names = { 0 };
	bool whole = true;

	LIST_EACH(secret, secrets) {
		if (text_equal(*secret, path))
			return 0;
		/* A template beside a password file holds no password. */
		if (path_within(*secret, path) && fnmatch("*.template", *secret, 0) != 0)
			whole = false;
	}
	if (whole) {
		*LIST_PUSH(arena, paths) = path;
		return 0;
	}
	TRY(sandbox_list_public(arena, path, &names, err));
	LIST_EACH(name, names)
		TRY(add_without(arena, path_from(arena, path, *name), secrets, paths, err));
	return 0;
}

int sandbox_list_host(const struct runtime *rt, string_list *paths, struct error *err)
{
	struct arena *arena = rt->arena;
	string_list names = { 0 }, shared = { 0 }, secrets = { 0 };

	TRY(sandbox_list_etc(rt, &names, err));
	ARRAY_EACH(pattern, shared_in_etc)
		TRY(add_matches_in_etc(arena, names, *pattern, &shared, err));
	ARRAY_EACH(pattern, secrets_in_etc)
		TRY(add_matches_in_etc(arena, names, *pattern, &secrets, err));

	for (const char *const *path = view_system_dirs; *path; path++)
		*LIST_PUSH(arena, paths) = *path;
	ARRAY_EACH(path, shared_in_var)
		*LIST_PUSH(arena, paths) = *path;
	LIST_EACH(path, shared)
		TRY(add_without(arena, *path, secrets, paths, err));
	return 0;
}

int sandbox_cover_secrets(struct arena *arena, struct preparation *prep, struct error *err)
{
	ARRAY_EACH(secret, secrets_in_usr) {
		string_list found = { 0 };

		TRY(add_matches(arena, secret->key, &found, err));
		LIST_EACH(path, found) {
			/* Most are symbolic links into /etc, whose targets are not shared. */
			AUTO_FREE char *real = realpath(*path, NULL);
			if (real && path_within(real, "/usr"))
				sandbox_cover_file(arena, arena_printf(arena, "%s", real),
						   secret->value, prep);
		}
	}
	return 0;
}
