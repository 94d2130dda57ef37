BEGIN TRANSACTION;
CREATE TABLE gateway_approvals (
	expires_at DOUBLE NOT NULL, 
	id TEXT NOT NULL, 
	digest TEXT NOT NULL, 
	requested_at DOUBLE NOT NULL, 
	registry TEXT, 
	environment TEXT, 
	org TEXT, 
	caller TEXT, 
	tool TEXT, 
	version TEXT, 
	operation TEXT, 
	risk_level TEXT, 
	arguments TEXT, 
	state TEXT, 
	decided_by TEXT, 
	note TEXT, 
	audit_policy TEXT, 
	PRIMARY KEY (id)
);
INSERT INTO "gateway_approvals" VALUES(1767312000.08,'69ad2eed6da3','f1fefc517d87245b902373f30133e926f1589eccfb2d89e71d971d47962d5bbc',1767225600.08,'registry','prod','acme','alice','orders-api','1.0.0','cancel','WRITE','{"q": "used"}','used','bob','checked','{"level":"full","include_args":true,"include_result":true,"retention_days":90}');
INSERT INTO "gateway_approvals" VALUES(1767312000.097,'24d894a9de6f','0619de6be1b7045ff1bb8040e9214af10b2ae9b4ddeedf339b18d937cba6c1f6',1767225600.097,'registry','prod','acme','alice','orders-api','1.0.0','cancel','WRITE','{"q": "approved"}','approved','bob','checked','{"level":"full","include_args":true,"include_result":true,"retention_days":90}');
INSERT INTO "gateway_approvals" VALUES(1767312000.104,'be9b52e7975b','8a12e98ef3ea7147937b2a35d6f07ef107c204de533ed5ce815fd1cd858d7e36',1767225600.104,'registry','prod','acme','alice','orders-api','1.0.0','cancel','WRITE','{"q": "denied"}','denied','bob','checked','{"level":"full","include_args":true,"include_result":true,"retention_days":90}');
INSERT INTO "gateway_approvals" VALUES(1767312000.11,'2273eb9e5f35','628924a8413d261c4444519bab2b88cd104c77d34589a6976e411ee3b30df193',1767225600.11,'registry','prod','acme','alice','orders-api','1.0.0','cancel','WRITE','{"q": "pending"}','pending',NULL,NULL,'{"level":"full","include_args":true,"include_result":true,"retention_days":90}');
CREATE TABLE gateway_audit (
	expires_at DOUBLE NOT NULL, 
	id INTEGER NOT NULL, 
	at DOUBLE NOT NULL, 
	duration_ms BIGINT, 
	registry TEXT, 
	environment TEXT, 
	org TEXT, 
	caller TEXT, 
	tool TEXT, 
	version TEXT, 
	operation TEXT, 
	code TEXT, 
	request_id TEXT, 
	decided_by TEXT, 
	details TEXT, 
	PRIMARY KEY (id)
);
INSERT INTO "gateway_audit" VALUES(1775001600.073,1,1767225600.073,4,'registry','prod','acme','alice','orders-api','1.0.0','search','OK',NULL,NULL,'{"result":{"content":[{"type":"text","text":"found\n"}],"isError":false},"arguments":{"q":"café"}}');
INSERT INTO "gateway_audit" VALUES(1775001600.08,2,1767225600.08,NULL,'registry','prod','acme','alice','orders-api','1.0.0','search','RATE_LIMITED',NULL,NULL,'{"reason":"the limit of 1 an hour for orders-api is reached; try again in 3600 s","arguments":{"q":"again"}}');
INSERT INTO "gateway_audit" VALUES(1775001600.08,3,1767225600.08,NULL,'registry','prod','acme','alice','orders-api','1.0.0','nothing','OPERATION_NOT_ALLOWED',NULL,NULL,'{"reason":"orders-api 1.0.0 has no operation ''nothing''; it may call: search, cancel","arguments":{"q":""}}');
INSERT INTO "gateway_audit" VALUES(1775001600.08,4,1767225600.08,NULL,'registry','prod','acme','alice','orders-api','1.0.0','cancel','APPROVAL_REQUIRED','69ad2eed6da3',NULL,'{"reason":"request 69ad2eed6da3 waits for an expert, and nothing has run. Once it is approved, repeat this call with the same arguments before 2026-01-02T00:00:00Z","arguments":{"q":"used"}}');
INSERT INTO "gateway_audit" VALUES(1775001600.095,5,1767225600.095,NULL,'registry','prod','acme','alice','orders-api','1.0.0','cancel','APPROVED','69ad2eed6da3','bob','{"note":"checked"}');
INSERT INTO "gateway_audit" VALUES(1775001600.097,6,1767225600.097,NULL,'registry','prod','acme','alice','orders-api','1.0.0','cancel','APPROVAL_REQUIRED','24d894a9de6f',NULL,'{"reason":"request 24d894a9de6f waits for an expert, and nothing has run. Once it is approved, repeat this call with the same arguments before 2026-01-02T00:00:00Z","arguments":{"q":"approved"}}');
INSERT INTO "gateway_audit" VALUES(1775001600.102,7,1767225600.102,NULL,'registry','prod','acme','alice','orders-api','1.0.0','cancel','APPROVED','24d894a9de6f','bob','{"note":"checked"}');
INSERT INTO "gateway_audit" VALUES(1775001600.104,8,1767225600.104,NULL,'registry','prod','acme','alice','orders-api','1.0.0','cancel','APPROVAL_REQUIRED','be9b52e7975b',NULL,'{"reason":"request be9b52e7975b waits for an expert, and nothing has run. Once it is approved, repeat this call with the same arguments before 2026-01-02T00:00:00Z","arguments":{"q":"denied"}}');
INSERT INTO "gateway_audit" VALUES(1775001600.108,9,1767225600.108,NULL,'registry','prod','acme','alice','orders-api','1.0.0','cancel','DENIED','be9b52e7975b','bob','{"note":"checked"}');
INSERT INTO "gateway_audit" VALUES(1775001600.11,10,1767225600.11,NULL,'registry','prod','acme','alice','orders-api','1.0.0','cancel','APPROVAL_REQUIRED','2273eb9e5f35',NULL,'{"reason":"request 2273eb9e5f35 waits for an expert, and nothing has run. Once it is approved, repeat this call with the same arguments before 2026-01-02T00:00:00Z","arguments":{"q":"pending"}}');
INSERT INTO "gateway_audit" VALUES(1775001600.112,11,1767225600.112,3,'registry','prod','acme','alice','orders-api','1.0.0','cancel','OK','69ad2eed6da3','bob','{"arguments":{"q":"used"},"result":{"content":[{"type":"text","text":"cancelled used\n"}],"isError":false}}');
CREATE TABLE gateway_rate_calls (
	expires_at DOUBLE NOT NULL, 
	"key" TEXT
);
INSERT INTO "gateway_rate_calls" VALUES(1767229200.0,'registry/prod/acme/orders_api/read');
CREATE TABLE gateway_tickets (
	expires_at DOUBLE NOT NULL, 
	"key" TEXT NOT NULL, 
	state TEXT, 
	PRIMARY KEY ("key")
);
CREATE TABLE gateway_version (
	version INTEGER NOT NULL
);
INSERT INTO "gateway_version" VALUES(1);
CREATE INDEX ix_gateway_approvals_digest ON gateway_approvals (digest);
CREATE INDEX ix_gateway_approvals_expires_at ON gateway_approvals (expires_at);
CREATE INDEX ix_gateway_audit_at ON gateway_audit (at);
CREATE INDEX ix_gateway_audit_expires_at ON gateway_audit (expires_at);
CREATE INDEX gateway_rate_calls_by_key ON gateway_rate_calls ("key", expires_at);
CREATE INDEX ix_gateway_rate_calls_expires_at ON gateway_rate_calls (expires_at);
CREATE INDEX ix_gateway_tickets_expires_at ON gateway_tickets (expires_at);
COMMIT;
