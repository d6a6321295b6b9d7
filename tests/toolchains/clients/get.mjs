// Prints the answer to a request that has $KEY as its token.
const headers = { Authorization: `Bearer ${process.env.KEY}` };
process.stdout.write(await (await fetch(process.argv[2], { headers })).text());
