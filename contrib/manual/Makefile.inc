# Generates the man pages and completions from each program's --help, so that they always match it.
# The pages of the policy file and of the Python commands are generated from docs/.
if MANUAL
bashdir = $(datadir)/bash-completion/completions
zshdir = $(datadir)/zsh/site-functions
fishdir = $(datadir)/fish/vendor_completions.d

man_MANS = manual/sbx-runtime.1 manual/sbx-runtime-policy.5 manual/sbx-setup-engines.1 \
	manual/sbx-prepare-microvm.1 manual/sbx-api.1 manual/sbx-mcp.1
bash_DATA = manual/sbx-runtime.bash
zsh_DATA = manual/_sbx-runtime
fish_DATA = manual/sbx-runtime.fish
CLEANFILES += $(man_MANS) $(bash_DATA) $(zsh_DATA) $(fish_DATA)

FROM_HELP = sbx-runtime$(EXEEXT) $(wildcard $(srcdir)/contrib/manual/*)
INTO_TARGET = >$@.new && mv $@.new $@
from_help = $(MKDIR_P) manual && \
	$(PYTHON) $(srcdir)/contrib/manual/generate $1 $(EMULATOR) ./sbx-runtime $(INTO_TARGET)
# script_page SUMMARY: generates the man page of the script that is the first prerequisite.
# help2man runs the script through a symbolic link that has the script's installed name.
script_page = $(MKDIR_P) manual && ln -sf $(abspath $<) $(basename $@) && \
	COLUMNS=999 $(HELP2MAN) --no-info --source='$(PACKAGE_STRING)' --version-string=$(VERSION) \
		--help-option='--help | $(SED) -E "s/^(usage|options):/\u&/"' \
		--name=$1 $(basename $@) $(INTO_TARGET) && rm $(basename $@)
# document_page SUMMARY,VOLUME: converts the page of docs/ that is the first prerequisite.
document_page = $(MKDIR_P) manual && \
	{ printf '\043 NAME\n\n%s - %s\n\n' $(basename $(@F)) '$1' && $(SED) -E -f $(word 2,$^) $<; } | \
	$(LOWDOWN) -s -Tman --out-no-smarty --parse-no-intraemph \
		-M title="$$(echo $(basename $(@F)) | tr a-z A-Z)" -M section=$(subst .,,$(suffix $@)) \
		-M source='$(PACKAGE_STRING)' -M volume='$2' | \
	$(SED) -E -e 's/\\f(C|\[CR\])/\\fB/g' -e '/^\.TH/a .ad l\n.nh' $(INTO_TARGET)

manual/sbx-runtime.1: $(FROM_HELP)
	$(AM_V_GEN)$(call from_help,man)
manual/sbx-runtime.bash: $(FROM_HELP)
	$(AM_V_GEN)$(call from_help,bash)
manual/_sbx-runtime: $(FROM_HELP)
	$(AM_V_GEN)$(call from_help,zsh)
manual/sbx-runtime.fish: $(FROM_HELP)
	$(AM_V_GEN)$(call from_help,fish)

manual/sbx-setup-engines.1: contrib/setup-engines contrib/engine_setup/cli.py
	$(AM_V_GEN)$(call script_page,'register sbx-runtime with container engines')
manual/sbx-prepare-microvm.1: contrib/prepare-microvm
	$(AM_V_GEN)unset SBX_MICROVM_DIR; $(call script_page,'prepare the isolation level microvm')

manual/sbx-runtime-policy.5: docs/profiles.md contrib/manual/document.sed
	$(AM_V_GEN)$(call document_page,profiles and the policy file that defines them,File Formats)
manual/sbx-api.1: docs/http.md contrib/manual/document.sed
	$(AM_V_GEN)$(call document_page,serve sandboxes over HTTP,User Commands)
manual/sbx-mcp.1: docs/python.md contrib/manual/document.sed
	$(AM_V_GEN)$(call document_page,serve sandboxes to a model over MCP,User Commands)
endif
