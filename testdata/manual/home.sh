# Makes the home in which the docs' examples run, and moves to its project.
mkdir -p ~/.local/bin ~/.config/chokepoint/presets ~/records ~/src/app
cp "$MANUAL/claude" "$MANUAL/tick" ~/.local/bin
ln -s "$(command -v claude-stub)" ~/.local/bin/claude-stub
PATH=~/.local/bin:$PATH

# These would leave the machine, or build what is built already.
gh() { :; }
go() {
	case $1 in
	run) shift 2 && chokepoint "$@" ;;
	esac
}

cd ~/src/app || exit
printf '#!/bin/sh\necho $(($1 - $2))\n' >add.sh
cat >test.sh <<'END'
#!/bin/sh
sum=$(sh add.sh 2 3)
[ "$sum" = 5 ] && exit
echo "add 2 3: got $sum, want 5"
echo FAIL
exit 1
END
chmod +x test.sh
echo .env >.gitignore
echo MODE=test >.env

git config --global user.name You
git config --global user.email you@example.com
git init -q -b main
git add .
git commit -qm start
git init -q --bare ~/origin
git remote add origin ~/origin

# Himmel's files, for the page on migration.
echo '{"corpora": {"himmel-code": {}}, "default": "deny", "rules": []}' >egress-matrix.json
echo '{"scripts/merge.sh": {"seam_env_vars": ["ARMAUTOMERGE"]}}' >chokepoints.json
printf '*.json\n' >>.git/info/exclude

latest_run() { basename "$(ls -t ~/.himmel/registry/live/*.json | head -n 1)" .json; }
