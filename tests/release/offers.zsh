# offers.zsh DIR LINE: prints what the completion in DIR offers at the end of LINE.
# Completing needs a terminal.  A shell on one is told to insert all matches, and to print the line.
zmodload zsh/zpty
export FUNCTIONS=$1 ANSWER=$HOME/answer
zpty shell zsh -f -i
zpty -w shell 'fpath=($FUNCTIONS $fpath); autoload compinit; compinit -u -d ~/.zcompdump'
zpty -w shell 'all() { _main_complete; (($compstate[nmatches])) && compstate[insert]=all }'
zpty -w shell 'answer() { local was=$BUFFER; zle all; [[ $BUFFER == $was ]] && BUFFER=
	print -r -- $BUFFER >$ANSWER; print "FINI""SHED" }'
zpty -w shell 'zle -C all complete-word all; zle -N answer; bindkey "^I" answer; print "REA""DY"'
zpty -r shell seen '*READY*'
zpty -w -n shell "$2"$'\t'
zpty -r shell seen '*FINISHED*'
zpty -d shell
line=$(<$ANSWER)
print -rl -- ${=${line#"${2% *} "}%=}
