# Installs the security policies, the systemd units, setup-engines, the Python package and the manual.

dist_pkgdata_DATA = contrib/apparmor/sbx-default contrib/selinux/sbx-runtime.cil

systemdunitdir = $(prefix)/lib/systemd/system
dist_systemdunit_DATA = contrib/systemd/sbx-api.service contrib/systemd/sbx-runtime-serve.service

# Install engine_setup beside the script, where Python looks for modules.
setupdir = $(datadir)/sbx-runtime-setup
dist_setup_SCRIPTS = contrib/setup-engines
enginesetupdir = $(setupdir)/engine_setup
enginesetup_DATA = $(wildcard $(srcdir)/contrib/engine_setup/*.py)

# Install the Python package beside its launcher too.  pip can install it from there.
PYTHON_COMMANDS = sbx-api sbx-mcp
packagedir = $(datadir)/sbx-runtime-python
dist_package_SCRIPTS = contrib/python/launch
dist_package_DATA = contrib/python/conda-packages contrib/python/pyproject.toml

install-data-local:
	cd $(srcdir)/contrib/python && find sbx_runtime -name '*.py' -o -name py.typed | \
		while read -r file; do \
			install -D -m 644 "$$file" "$(DESTDIR)$(packagedir)/$$file" || exit; done
	$(MKDIR_P) "$(DESTDIR)$(bindir)"
	for name in $(PYTHON_COMMANDS); do \
		ln -sfr "$(DESTDIR)$(packagedir)/launch" "$(DESTDIR)$(bindir)/$$name" || exit; done

uninstall-local:
	rm -rf "$(DESTDIR)$(packagedir)/sbx_runtime"
	for name in $(PYTHON_COMMANDS); do rm -f "$(DESTDIR)$(bindir)/$$name"; done

doc_DATA = README.md SECURITY.md
pagesdir = $(docdir)/docs
pages_DATA = $(wildcard $(srcdir)/docs/*.*)

include contrib/manual/Makefile.inc
