// Loaded before the default tests. They start thousands of processes and reach no outside host, and with this variable
// Node 20 parses every certificate at each start.
delete process.env.NODE_EXTRA_CA_CERTS;
