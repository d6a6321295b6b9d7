# offers.fish DIR LINE: prints what the completion in DIR offers at the end of LINE.
source $argv[1]/sbx-runtime.fish
complete --do-complete $argv[2]
