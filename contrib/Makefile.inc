# Installs the security policies, the systemd unit, setup-engines and the manual.

dist_pkgdata_DATA = contrib/apparmor/sbx-default contrib/selinux/sbx-runtime.cil

systemdunitdir = $(prefix)/lib/systemd/system
dist_systemdunit_DATA = contrib/systemd/sbx-runtime-serve.service

# Install engine_setup beside the script, where Python looks for modules.
setupdir = $(datadir)/sbx-runtime-setup
dist_setup_SCRIPTS = contrib/setup-engines
enginesetupdir = $(setupdir)/engine_setup
enginesetup_DATA = $(wildcard $(srcdir)/contrib/engine_setup/*.py)

doc_DATA = README.md SECURITY.md
pagesdir = $(docdir)/docs
pages_DATA = $(wildcard $(srcdir)/docs/*.*)

include contrib/manual/Makefile.inc
