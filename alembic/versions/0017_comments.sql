-- Who the caller is, and what they can reach
COMMENT ON VIEW live_tokens IS
    'These are the access tokens for which neither expires_at nor secret_expires_at has passed.';
COMMENT ON VIEW caller_token IS
    'This is the unexpired access token whose id is in the setting pasaje.token, if any. Here '
    'full_access is false while the setting pasaje.narrowed is on, as it is for MCP requests. '
    'is_vouched is false if confirmed_at is more than 30 days ago.';
COMMENT ON FUNCTION caller_id IS
    'Returns the id of the user who owns the token in caller_token, or null if there is no such '
    'token.';
COMMENT ON FUNCTION caller_with_full_access IS
    'Returns the caller''s user id if their token has full access, and otherwise null.';
COMMENT ON FUNCTION caller_is_operator IS
    'Says whether the caller is an operator whose token has full access.';
COMMENT ON FUNCTION caller_may_comment IS
    'Says whether the caller has a token that is not read-only.';
COMMENT ON FUNCTION caller_is_vouched IS
    'Says whether the caller''s token is accepted by teams that require single sign-on. See '
    'access_tokens.is_vouched.';
COMMENT ON FUNCTION caller_domain IS
    'Returns the organisation''s domain that the identity provider reported for the caller. '
    'Returns null unless the caller''s token has full access and caller_is_vouched() is true.';
COMMENT ON FUNCTION has_lapsed IS
    'Says whether a sign-in at the identity provider is more than 30 days old.';
COMMENT ON FUNCTION my_teams IS
    'Returns the ids of the teams in which the caller can act with the role at_least or higher. A '
    'token without full access acts as a WRITER at most, and a read-only token as an EDITOR. A '
    'token that is limited to some books reaches only the teams that own those books. Teams that '
    'require single sign-on are left out unless the token is vouched for.';
COMMENT ON FUNCTION teams_i_oversee IS
    'Returns the ids of the teams in which the calling user is an admin or owner. Unlike my_teams, '
    'it ignores the token''s scope and whether the team requires single sign-on.';
COMMENT ON FUNCTION can_appoint IS
    'Says whether the caller may give or take away this role in the team. The OWNER role requires '
    'an owner, and any other role requires an admin or owner.';
COMMENT ON FUNCTION books_that_name_me IS
    'Returns the books whose access list has the caller or one of their groups.';
COMMENT ON FUNCTION my_tokens_books IS
    'Returns the books that the caller''s token is limited to, or null if it has no such limit.';
COMMENT ON FUNCTION is_confidential IS
    'Says whether one row of contents is confidential. It is if its file is marked confidential '
    'now, or if the row is sealed. See files.sealed_before.';
COMMENT ON VIEW writable_books IS 'These are the books that the caller sees and may write in.';
COMMENT ON VIEW readable_files IS
    'These are the files that the caller may read. Only admins and owners may read a confidential '
    'file.';
COMMENT ON VIEW writable_files IS
    'These are the files that the caller may change. Only admins and owners may change a '
    'confidential file.';
COMMENT ON FUNCTION key_has_lapsed IS
    'Says whether a time is more than 24 hours ago. Idempotency keys, form receipts and rows of '
    'purges expire at that age.';

-- Accounts

COMMENT ON TABLE users IS
    'Each row is an account. A deleted account keeps its row, because commits and the ledger refer '
    'to it, but its name is removed and its email address is replaced with a placeholder.';
COMMENT ON COLUMN users.email IS 'The address is in lower case.';
COMMENT ON COLUMN users.is_operator IS
    'An operator can grant credits to any team and can disable accounts.';
COMMENT ON COLUMN users.language IS 'Mail to the user is written in this language.';
COMMENT ON COLUMN users.is_proved IS 'True if the user has proved that they own the email address.';
COMMENT ON POLICY read_actors ON users IS
    'A caller who can read an audit event can also read the user who is its actor.';
COMMENT ON POLICY read_authors ON users IS
    'A caller who can read a commit can also read its author, even if the author has left the '
    'team.';
COMMENT ON POLICY rename ON users IS
    'A user changes their own account, with a token that has full access.';
COMMENT ON FUNCTION drop_drafts IS 'Deletes the drafts of an account that has been deleted.';
COMMENT ON FUNCTION revoke_tokens IS
    'Revokes a disabled account''s tokens and the invitations that it made.';
COMMENT ON FUNCTION delete_account IS
    'Deletes the caller''s account. It deletes their memberships and credentials, removes their '
    'name from their row in users, and replaces their email address with a placeholder there and '
    'in the audit log.';
COMMENT ON FUNCTION set_disabled IS
    'Lets an operator disable or enable an account. Returns the account''s id, or null if the '
    'caller is not an operator or no account has this address.';

COMMENT ON TABLE passwords IS
    'Each row is the Argon2id hash of a user''s password. The hashes are not in users, because '
    'teammates can read that table.';

COMMENT ON TABLE identities IS
    'Each row links a user to their account at a single sign-on identity provider.';
COMMENT ON COLUMN identities.domain IS
    'At the last sign-in, the provider reported this as the domain of the user''s organisation.';
COMMENT ON FUNCTION is_expected IS
    'Says whether the email address has an unexpired invitation, or some team lets people from '
    'vouched_domain join.';

COMMENT ON TABLE account_links IS
    'Each row is a single-use link for an account, such as one that resets its password. Using '
    'the link deletes the row.';

COMMENT ON TABLE access_tokens IS
    'Each row is a session, an API token or the token of an OAuth grant. Revoking it deletes the '
    'row.';
COMMENT ON COLUMN access_tokens.full_access IS
    'A token without full access is called scoped, and acts with the WRITER role at most.';
COMMENT ON COLUMN access_tokens.book_ids IS
    'The token reaches only these books. Null sets no limit.';
COMMENT ON COLUMN access_tokens.client_id IS 'The token was granted to this OAuth client.';
COMMENT ON COLUMN access_tokens.secret_expires_at IS
    'An OAuth token''s secret expires at this time. Refreshing the token replaces the secret.';
COMMENT ON COLUMN access_tokens.is_vouched IS
    'True if the token comes from single sign-on, or from the operator through the command line. A '
    'team that requires single sign-on accepts only such tokens.';
COMMENT ON COLUMN access_tokens.confirmed_at IS
    'This is when the user last signed in at the identity provider. is_vouched counts for 30 days '
    'from this time. It is null unless the token comes from single sign-on.';
COMMENT ON POLICY manage ON access_tokens IS
    'A user with full access lists, makes and revokes their own tokens.';
COMMENT ON POLICY sign_out ON access_tokens IS 'Any token can see and revoke itself.';
COMMENT ON POLICY renew ON access_tokens IS
    'The sign-in role reads, issues, refreshes and revokes OAuth tokens.';
COMMENT ON POLICY sweep ON access_tokens IS
    'The worker deletes expired sessions and expired OAuth tokens. This policy has no FOR clause, '
    'so the worker can also read those rows, though its grant covers only expires_at.';
COMMENT ON FUNCTION audit_token IS
    'Logs a token''s creation or revocation in the audit log of each team that the token can '
    'reach. Sign-in sessions are not logged.';
COMMENT ON FUNCTION inherit_vouching IS
    'Copies is_vouched and confirmed_at from the caller''s token to a new token, so that creating '
    'a token cannot extend the 30 days for which a single sign-on counts.';
COMMENT ON FUNCTION refuse_disabled IS 'Refuses a new token for a disabled account.';
COMMENT ON FUNCTION authenticate IS
    'Finds the unexpired token whose secret has this hash, updates last_used_at at most once a '
    'minute, and counts the request against the user''s rate limit. is_resting is true if the '
    'token is shut out of a team because the user''s single sign-on is more than 30 days old. wait '
    'is the number of seconds until the rate limit allows a request, or 0.';
COMMENT ON FUNCTION confirm_tokens IS
    'Records a new sign-in at the identity provider, by setting confirmed_at to now on the user''s '
    'tokens that come from single sign-on.';
COMMENT ON FUNCTION end_access IS
    'Revokes an account''s tokens, except those created on the command line. If wholly is true, it '
    'revokes all the tokens, and also the invitations that the account made.';

COMMENT ON TABLE oauth_clients IS
    'Each row is an OAuth client. Its id is either generated by Pasaje or the URL of the client''s '
    'metadata document.';
COMMENT ON COLUMN oauth_clients.registration IS
    'This is the client''s metadata as JSON, without its secret.';
COMMENT ON COLUMN oauth_clients.secret_hash IS
    'This is the hash of the client''s secret, or null for a public client.';
COMMENT ON COLUMN oauth_clients.fresh_until IS
    'The client''s metadata document must be fetched again after this time.';

COMMENT ON TABLE oauth_grants IS
    'Each row is a user''s consent to an OAuth client, with the hashes of the authorization code '
    'and the refresh token.';
COMMENT ON COLUMN oauth_grants.request IS 'This is the client''s authorization request, as JSON.';
COMMENT ON COLUMN oauth_grants.family_hash IS
    'All the refresh tokens of one grant have a part in common, and this is the hash of that part. '
    'It identifies the grant when an already used refresh token is presented.';
COMMENT ON COLUMN oauth_grants.refresh_hash IS
    'This is the hash of the current refresh token. It is null until the authorization code is '
    'exchanged.';
COMMENT ON COLUMN oauth_grants.refresh_salt IS
    'The current secrets are derived from this salt and the previous refresh token. A client that '
    'repeats a refresh shortly afterwards can therefore be given the same secrets.';
COMMENT ON POLICY consent ON oauth_grants IS
    'A user with full access records consent for an OAuth token of their own.';

COMMENT ON TABLE rate_counters IS
    'Each row counts attempts for one rate limit until ends_at. The table is unlogged so that '
    'counting does not wait for the disk. A crash may lose the counts.';
COMMENT ON POLICY forgive ON rate_counters IS
    'The sign-in role lowers a count to take back attempts. This policy has no FOR clause or '
    'condition, so that role can read and update every counter.';
COMMENT ON FUNCTION count_attempt IS
    'Counts one attempt. Returns how many seconds to wait, or 0 if the attempt is allowed.';

COMMENT ON TABLE form_receipts IS
    'Each row stores the response to a submitted web form, so that submitting the form again does '
    'not repeat its action.';
COMMENT ON COLUMN form_receipts.sealed IS
    'This is the response, encrypted with a key that can be derived only from the same submission. '
    'It is null until there is a response.';

-- Teams

COMMENT ON TABLE teams IS
    'Each row is a team, which owns books and credits. Deleting it deletes all that it owns.';
COMMENT ON COLUMN teams.credit_balance IS
    'This is the sum of the team''s ledger entries. Only the trigger post_entry changes it.';
COMMENT ON COLUMN teams.ledger_length IS 'This is the number of the last ledger entry.';
COMMENT ON COLUMN teams.requires_sso IS
    'If true, only tokens that are vouched for can reach the team. See access_tokens.is_vouched.';
COMMENT ON COLUMN teams.domain IS
    'Users for whom the identity provider reports this domain join the team with the EDITOR role.';
COMMENT ON COLUMN teams.warn_below IS
    'Admins and owners are mailed when the balance falls below this.';
COMMENT ON COLUMN teams.was_warned IS
    'True if a warning mail has been queued since the balance last fell below warn_below.';
COMMENT ON COLUMN teams.answers_enabled IS
    'True if the team allows its text to be sent to the chat model to answer questions.';
COMMENT ON POLICY rename ON teams IS
    'Admins and owners update the team. The grant limits them to name, warn_below and '
    'answers_enabled.';
COMMENT ON FUNCTION audit_team IS 'Logs a team''s new name.';
COMMENT ON FUNCTION audit_answers IS 'Logs that answers were turned on or off.';
COMMENT ON FUNCTION create_team IS 'Creates a team with the caller as its owner.';
COMMENT ON FUNCTION set_single_sign_on IS
    'Lets an owner set the team''s requires_sso and domain. A new domain must be the one that the '
    'identity provider reported for that owner.';
COMMENT ON FUNCTION teams_awaiting_sso IS
    'Returns the names of the caller''s teams that are closed to them until they use single '
    'sign-on.';
COMMENT ON FUNCTION stored_bytes IS
    'Returns how many bytes of text a team stores, including history and text that is hidden from '
    'the caller. Returns 0 unless the team is in my_teams().';

COMMENT ON TABLE memberships IS
    'Each row gives a user a role in a team. The roles rise from EDITOR through WRITER and ADMIN '
    'to OWNER, and each includes the rights of the lower roles.';
COMMENT ON COLUMN memberships.weekly_cap IS
    'The member may spend this many credits from Monday to Sunday, UTC. Null sets no cap.';
COMMENT ON POLICY remove ON memberships IS
    'A member whose token has full access may leave. Admins and owners may remove other members, '
    'but only an owner may remove an owner.';
COMMENT ON FUNCTION drop_stale_invitations IS
    'When a member is removed or changes role, deletes the team''s invitations to that member''s '
    'address. It also deletes the invitations that the member made and that their new role could '
    'not make. Otherwise an old invitation could undo the change.';
COMMENT ON FUNCTION guard_cap IS
    'Stops an admin from changing their own weekly_cap or an owner''s. An owner may change '
    'anyone''s cap.';
COMMENT ON FUNCTION guard_owners IS
    'Lets only an owner promote a member to owner or demote an owner. This is a trigger because a '
    'policy cannot compare the old role with the new role.';
COMMENT ON FUNCTION keep_an_owner IS 'Refuses a change that would leave a team without an owner.';

COMMENT ON TABLE departures IS
    'Each row records someone who left a team or was removed, so that join_by_domain does not add '
    'them to the team again.';
COMMENT ON COLUMN departures.address_hash IS
    'This is a hash of the team''s id and the email address. The address itself is not stored, '
    'because the row outlives the account.';
COMMENT ON FUNCTION address_hash IS 'Hashes an email address together with a team''s id.';
COMMENT ON FUNCTION join_by_domain IS
    'Adds the caller, with the EDITOR role, to the teams whose domain equals caller_domain(). It '
    'stops when the caller belongs to most_teams teams. It skips teams that the caller has left, '
    'was removed from, or has an unexpired invitation to.';

COMMENT ON TABLE invitations IS
    'Each row invites an address to a team. Accepting or revoking the invitation deletes the row.';
COMMENT ON COLUMN invitations.mailed_hash IS
    'This is the hash of a second secret, which is sent only by mail. Whoever uses that secret '
    'proves that they own the invited address.';
COMMENT ON COLUMN invitations.mail_failure IS
    'This is the mail server''s reason for finally refusing the invitation mail.';
COMMENT ON POLICY mail ON invitations IS
    'The sign-in role records the hash of the mailed secret and the delivery status, on unexpired '
    'invitations.';
COMMENT ON FUNCTION accept_invitation IS
    'Adds the caller to a team and deletes the invitation whose secret has this hash. The '
    'invitation must be unexpired and addressed to the caller. Returns the team''s id, or null if '
    'there is no such invitation.';
COMMENT ON FUNCTION describe_invitation IS
    'Returns the details to show for the unexpired invitation whose secret has this hash.';
COMMENT ON FUNCTION resend_invitation IS
    'Queues an invitation''s mail again, unless the mail was already sent. If a job for the mail '
    'is still waiting, that job is made due now instead, so that the mail is not sent twice.';

COMMENT ON TABLE groups IS
    'Each row is a named set of a team''s members, which can be given access to restricted books.';

COMMENT ON TABLE group_members IS 'Each row puts a member in a group.';
COMMENT ON FUNCTION audit_group IS
    'Logs a change to a group, to its members or to the books that it can see.';

COMMENT ON TABLE audit_events IS
    'This is each team''s audit log. Only the database''s own functions and triggers write it.';
COMMENT ON COLUMN audit_events.subject IS 'This is the id of what was acted on.';
COMMENT ON COLUMN audit_events.subject_name IS
    'This preserves the subject''s name for when the subject no longer exists. It is set for '
    'tokens, and for a deleted book and its files.';
COMMENT ON FUNCTION audit IS
    'Logs an event with the caller as its actor. It logs nothing for a team that is being '
    'deleted.';
COMMENT ON FUNCTION audit_reads IS
    'If the caller is an admin or owner, logs a read of each confidential file in file_ids. It is '
    'called when drafts or threads are read, because they contain text from the file.';

-- Credits

COMMENT ON TABLE ledger_entries IS
    'Each row is a change to a team''s credits, and is never updated. A grant is positive, and '
    'every other kind is negative.';
COMMENT ON COLUMN ledger_entries.number IS 'A trigger numbers each team''s entries from 1.';
COMMENT ON COLUMN ledger_entries.book_id IS
    'This column has no foreign key, because the entry outlives the book.';
COMMENT ON COLUMN ledger_entries.expires_at IS
    'In a GRANT, this is when the credits expire, or null if they never do. In an EXPIRY, it is '
    'when they expired.';
COMMENT ON POLICY charge ON ledger_entries IS
    'A member is charged for their own searches and answers.';
COMMENT ON POLICY operate ON ledger_entries IS
    'An operator grants credits to any team. This policy has no FOR clause, so operators can also '
    'read the grants that they made.';
COMMENT ON POLICY work ON ledger_entries IS
    'The worker charges for synopses. It can charge only the team in the setting pasaje.team, and '
    'only for books that have automatic synopses turned on.';
COMMENT ON FUNCTION audit_grant IS
    'Logs a grant of credits. The event''s actor is the entry''s user_id, which is null for a '
    'grant from a monthly allowance.';
COMMENT ON FUNCTION pay_for_synopsis IS
    'Deducts a synopsis''s price from the team''s expiring credits. Triggers fire in order of '
    'name, so this runs before post_entry updates the balance.';
COMMENT ON FUNCTION post_entry IS
    'Checks a new ledger entry, numbers it and updates the team''s balance. Nothing else changes '
    'the balance.';
COMMENT ON FUNCTION resume_auto_synopses IS
    'When a team is granted credits, makes its pending work on automatic synopses due at once.';
COMMENT ON FUNCTION obstacle_to_charge IS
    'Checks whether the caller can be charged this price. Returns null if so, and otherwise a '
    'constraint name that says why not: they are not a member, the balance is too low, or their '
    'weekly cap would be exceeded. It runs post_expiries before reading the balance.';
COMMENT ON FUNCTION spent_this_week IS
    'Returns what a member has spent on searches and answers since Monday, UTC. It is null unless '
    'the caller is that member, an admin or an owner.';

COMMENT ON TABLE expiring_credits IS
    'Each row is the part of a team''s balance that expires at one time. The triggers on '
    'ledger_entries and post_lapsed_credits maintain this table.';
COMMENT ON FUNCTION spend_expiring_credits IS
    'Deducts price from a team''s expiring credits, starting with the credits that expire soonest.';
COMMENT ON FUNCTION post_lapsed_credits IS
    'Writes a ledger entry for each part of a team''s balance that has expired.';
COMMENT ON FUNCTION post_expiries IS
    'Writes ledger entries for a team''s expired credits, and then grants any credits that its '
    'monthly allowance owes. It runs before a balance is read or spent, so expiry and allowances '
    'need no scheduled job.';
COMMENT ON FUNCTION settle_credits IS
    'Runs post_expiries for each team in team_ids that has expired credits or is owed an '
    'allowance. It goes in order of id, so that two callers cannot deadlock.';

COMMENT ON TABLE allowances IS
    'Each row gives a team a number of credits every calendar month, UTC. Each month''s credits '
    'expire when that month ends.';
COMMENT ON COLUMN allowances.granted IS
    'This is how many credits have been granted for the month that ends at ends_at.';
COMMENT ON POLICY operate ON allowances IS
    'An operator sets any team''s allowance. This policy has no FOR clause, so an operator can '
    'also read every allowance.';
COMMENT ON VIEW allowances_due IS 'These are the teams whose allowance owes them credits now.';

COMMENT ON TABLE idempotency_keys IS
    'Each row ties a user''s request to its ledger entry for 24 hours, so that repeating the '
    'request does not create a second entry.';
COMMENT ON COLUMN idempotency_keys.hits IS
    'This is how many hits the search has asked for so far. Repeating the search to get more hits '
    'is free.';
COMMENT ON FUNCTION is_new_search IS
    'Records a search that was sent without an idempotency key, and says whether to charge for it '
    'as a new search. Returns false only if the caller made the same search in the last 24 hours '
    'and now asks for more hits.';

-- Books

COMMENT ON TABLE books IS
    'Each row is a book: a set of files with a history of commits. The policies on a book''s '
    'files, commits and notes query this table, so hiding a book hides those rows too.';
COMMENT ON COLUMN books.head_number IS
    'This is the number of the latest commit, or 0 if the book has no commits.';
COMMENT ON COLUMN books.restricted IS
    'Only admins, owners and those in book_members or book_groups see a restricted book.';
COMMENT ON POLICY in_reach ON books IS
    'A restricted book is visible only to admins, owners and the members listed through '
    'book_members or book_groups. A token that is limited to some books sees only those books.';
COMMENT ON POLICY change ON books IS
    'Writers may update a book, because committing sets head_number. The trigger guard_book limits '
    'who may change title and restricted.';
COMMENT ON FUNCTION audit_book IS
    'Logs that a book was renamed, restricted, made unrestricted or deleted.';
COMMENT ON FUNCTION guard_book IS
    'Lets only an admin or owner change whether a book is restricted, or rename a book that '
    'someone else created.';
COMMENT ON FUNCTION keep_names IS
    'Copies the names of a book and its files into their audit events before the book is deleted.';
COMMENT ON FUNCTION touch_book IS
    'Sets the book''s updated_at when a commit is made or the title is set.';
COMMENT ON FUNCTION has_knowledge_base IS
    'Tells a writer whether their team has a KNOWLEDGE book, even one that is hidden from them.';

COMMENT ON TABLE book_members IS 'Each row lets a member see a restricted book.';

COMMENT ON TABLE book_groups IS 'Each row lets a group''s members see a restricted book.';

COMMENT ON TABLE commits IS 'Each row is a commit, and is numbered from 1 in its book.';
COMMENT ON COLUMN commits.through IS
    'This is the name of the access token that made the commit. It is null for a sign-in session.';
COMMENT ON FUNCTION record_token IS
    'Copies the id and name of the caller''s token into the new row''s token_id and through. They '
    'are copied because revoking a token deletes its row. A sign-in session''s name is not copied.';

COMMENT ON TABLE files IS
    'Each row is a file''s identity, which lasts through edits, renames and deletion. Paths are in '
    'file_versions, and texts are in contents.';
COMMENT ON COLUMN files.confidential IS
    'True if the file is marked confidential now. All its earlier versions are then confidential '
    'too.';
COMMENT ON COLUMN files.flipped_in IS
    'This is the number of the commit at which the column confidential last changed.';
COMMENT ON COLUMN files.sealed_before IS
    'When a file is made non-confidential, the contents written before the commit with this number '
    'stay confidential, except for opened_text. Those contents are called sealed. 0 means that '
    'nothing is sealed.';
COMMENT ON COLUMN files.opened_text IS
    'When the file was made non-confidential, its current content had this written_in. That '
    'content is not sealed.';
COMMENT ON POLICY mark ON files IS 'Admins and owners make files confidential or non-confidential.';
COMMENT ON FUNCTION audit_mark IS 'Logs that a file was made confidential or non-confidential.';
COMMENT ON FUNCTION drop_passages IS
    'Deletes a file''s passages, and with them their vectors, when the file is made confidential '
    'or its sealed contents are unsealed.';
COMMENT ON FUNCTION open_history IS
    'When a file''s whole history is made non-confidential, unseals the file''s threads, deletes '
    'its fingerprint and logs the event.';
COMMENT ON FUNCTION seal_threads IS
    'Seals a file''s threads when the file is made non-confidential but its history is not. A '
    'thread is left as it is if all its comments were made after the content opened_text was '
    'committed and before the file was last marked confidential.';
COMMENT ON FUNCTION purge_file IS
    'Lets an admin or owner erase a deleted file''s contents, fingerprint, passages, synopses, '
    'threads and drafts. The file''s rows in file_versions remain, and all point to one empty '
    'content.';

COMMENT ON TABLE file_versions IS 'Each row is a file''s path and content over a range of commits.';
COMMENT ON COLUMN file_versions.since IS 'This is the first commit that has the version.';
COMMENT ON COLUMN file_versions.until IS
    'This is the first commit that no longer has this version. It is null for the current version.';
COMMENT ON COLUMN file_versions.reading_order IS
    'This key sorts paths as a reader would, with 2.md before 10.md.';
COMMENT ON COLUMN file_versions.written_in IS
    'With file_id, this identifies the row in contents that holds the version''s text.';
COMMENT ON POLICY supersede ON file_versions IS
    'A writer may end a file''s current version by setting until. Earlier versions cannot be '
    'updated.';
COMMENT ON POLICY indexed ON file_versions IS
    'The worker reads the current version of each file that has a passage visible to the worker.';
COMMENT ON POLICY work ON file_versions IS
    'The worker reads all versions in books that have automatic synopses turned on, within the '
    'team in the setting pasaje.team.';
COMMENT ON FUNCTION audit_file_deletion IS
    'Logs a file''s deletion. The trigger is deferred to the end of the transaction, because an '
    'edit also ends the current version, and only then inserts the next version.';
COMMENT ON VIEW versions_just_written IS
    'These are the current file versions that this transaction inserted. A row here shows that the '
    'caller passed the insert policy, and so may change the file.';

COMMENT ON TABLE contents IS
    'Each row is one text of a file. It is kept apart from file_versions so that a policy can '
    'hide the text and show the path.';
COMMENT ON COLUMN contents.written_in IS
    'This is the number of the commit that wrote the text. If an imported text was changed by a '
    'merge before it was committed, the text as imported is stored under the negated number.';
COMMENT ON COLUMN contents.text IS
    'This is the text in UTF-8, or a zstd frame if the text is packed (compressed). The text of a '
    'current version is never packed.';
COMMENT ON COLUMN contents.unpacked_bytes IS
    'This is a packed text''s size after decompression. It is null if the text is not packed.';
COMMENT ON COLUMN contents.against IS
    'If the text was compressed with another text of the file as its zstd dictionary, this is the '
    'other text''s written_in.';
COMMENT ON COLUMN contents.digest IS 'This is the SHA-256 of a packed text after decompression.';
COMMENT ON COLUMN contents.depth IS
    'This is the length of the longest chain of packed texts that lead to this text through the '
    'column against.';
COMMENT ON POLICY read ON contents IS
    'Callers read the texts of files that they can see, except confidential or sealed texts. Even '
    'an owner must read those through read_confidential, which logs the read.';
COMMENT ON POLICY imported ON contents IS
    'A row with a negative written_in holds an imported text as it was before merging. Only the '
    'user who imported the text can read the row.';
COMMENT ON POLICY reread ON contents IS
    'The worker can read a file''s current text only while the file has a current passage that is '
    'marked outdated.';
COMMENT ON FUNCTION content_chains IS
    'Returns the requested contents, and all other contents that are needed to decompress them. It '
    'runs with the privileges of whoever calls it.';
COMMENT ON FUNCTION read_confidential IS
    'Returns the requested confidential or sealed contents to an admin or owner, and logs a read '
    'of each file.';
COMMENT ON FUNCTION read_to_pack IS
    'Returns contents of files that this transaction has just written, so that they can be '
    'compressed. Confidential contents require an admin or owner. No read is logged, because the '
    'text is not shown to the user.';
COMMENT ON FUNCTION repack IS
    'Stores a file''s current text uncompressed, and replaces the text whose written_in equals '
    'earlier with the compressed frame. leans says that the frame uses the current text as its '
    'dictionary. This transaction must have written the file''s current version.';

COMMENT ON TABLE fingerprints IS
    'Each row holds the hashes that are used to detect copies of a file''s confidential text. No '
    'application role can read the table, because the hashes could reveal the text.';
COMMENT ON COLUMN fingerprints.shingles IS
    'A shingle is the hash of five consecutive words. These are the shingles of the file''s '
    'confidential texts, sorted.';
COMMENT ON COLUMN fingerprints.size IS
    'This counts the shingles in the latest confidential text. After the file stops being '
    'confidential, it counts the shingles that remain.';
COMMENT ON COLUMN fingerprints.opened IS
    'These are the shingles of the text that was current when the file was made non-confidential.';
COMMENT ON FUNCTION update_fingerprint IS
    'If are_secret is true, adds the given shingles to a file''s fingerprint. Otherwise removes '
    'them, because their text is no longer confidential. The caller must be an admin or owner.';
COMMENT ON FUNCTION confidential_copies IS
    'Checks several texts for copies of the book''s confidential files, and returns the position '
    'of each text that is a copy, counting from 1. given is the shingles of all the texts, '
    'concatenated. starts is the index in given at which each text begins.';
COMMENT ON FUNCTION has_sealed_words IS
    'Tells an admin or owner whether the text with the given shingles restores words that were '
    'removed from a file before that file was made non-confidential.';

COMMENT ON TABLE purges IS
    'Each row records that purge_file erased a file, and tells every Pasaje process to drop what '
    'it has cached of that book.';

COMMENT ON TABLE drafts IS
    'Each row is a user''s private, uncommitted text for an existing file or a new file. The draft '
    'is kept if the user leaves the team.';
COMMENT ON COLUMN drafts.file_id IS 'This is null if the draft is for a new file.';
COMMENT ON COLUMN drafts.will_be_confidential IS
    'True if the draft is for a new file that will be confidential. For an existing file, '
    'files.confidential applies instead.';
COMMENT ON COLUMN drafts.base_number IS 'The draft is based on this commit.';
COMMENT ON COLUMN drafts.token_id IS 'This is the access token that last saved the draft.';
COMMENT ON COLUMN drafts.is_blind IS
    'True if the draft was started without a base commit, on a file that a different access token '
    'wrote last. Such a draft cannot be committed until it is saved with a base commit.';
COMMENT ON POLICY own ON drafts IS
    'Only a draft''s author can reach the draft, and only while they may read its file. A draft '
    'for a new file is hidden if its path now holds a file that the author may not read, or if '
    'will_be_confidential is true and the author is not an admin or owner.';

COMMENT ON TABLE draft_counters IS
    'Each row holds the latest version number given to any of one user''s drafts in one book.';

COMMENT ON TABLE imported_files IS
    'Each row records the text that one import supplied for one file. The next import uses that '
    'text as the common ancestor in its three-way merge.';
COMMENT ON COLUMN imported_files.source_id IS
    'This identifies the imported document, and is the same for every copy of the document.';
COMMENT ON COLUMN imported_files.folder IS
    'This is the name of the folder or zip that was imported, or empty.';
COMMENT ON COLUMN imported_files.source_path IS
    'This is the path that the document would have if it were not split into several files.';
COMMENT ON COLUMN imported_files.is_lacking IS
    'True if the file was in the user''s earlier import but is missing from this import.';
COMMENT ON COLUMN imported_files.commit_number IS
    'This is the number of the import''s commit, or 0 if the import changed nothing.';

COMMENT ON TABLE pages_read IS
    'Each row records that an AI assistant''s access token has read one page of a long file.';

-- Annotations

COMMENT ON TABLE notes IS 'Each row is a member''s note on a whole book.';
COMMENT ON POLICY in_reach ON notes IS 'A note is hidden from whoever cannot see its book.';
COMMENT ON POLICY remove ON notes IS 'Admins and owners delete anyone''s note.';

COMMENT ON TABLE threads IS
    'Each row is a comment thread, anchored to a range of a file''s text. When a commit moves that '
    'text, the anchor moves too.';
COMMENT ON COLUMN threads.written_in IS
    'This identifies the row in contents that start, stop and paragraph refer to.';
COMMENT ON COLUMN threads.start IS 'start and stop are offsets in UTF-16 code units.';
COMMENT ON COLUMN threads.is_gone IS
    'True if the quoted text is no longer in the file, or the thread was sealed. The anchor keeps '
    'its last position.';
COMMENT ON COLUMN threads.sealed IS
    'True if the thread stayed confidential when its file was made non-confidential. Commits do '
    'not move a sealed thread''s anchor.';
COMMENT ON POLICY in_reach ON threads IS 'A thread is hidden from whoever may not read its file.';
COMMENT ON POLICY sealed ON threads IS 'Only admins and owners see a sealed thread.';

COMMENT ON TABLE comments IS 'Each row is a comment in a thread.';
COMMENT ON POLICY in_reach ON comments IS 'A comment is hidden from whoever cannot see its thread.';
COMMENT ON POLICY remove ON comments IS 'Admins and owners delete anyone''s comment.';
COMMENT ON FUNCTION drop_empty_thread IS
    'Deletes a thread when its last comment is deleted. No application role can delete a thread '
    'directly.';

COMMENT ON TABLE names IS
    'Each row is a character or a place in a book. An edit replaces the row with a new row, so the '
    'id also identifies the version.';
COMMENT ON COLUMN names.excluding IS
    'These phrases do not count as mentions of the character or place.';

COMMENT ON TABLE synopses IS
    'Each row is a summary of a range of consecutive paragraphs in a file. The ranges do not '
    'overlap.';
COMMENT ON COLUMN synopses.first_paragraph IS
    'first_paragraph and last_paragraph are paragraph numbers at the latest commit. Both are null '
    'while the summarised paragraphs are missing from the file.';
COMMENT ON COLUMN synopses.described IS
    'These are the paragraphs as they were when the synopsis was written.';
COMMENT ON COLUMN synopses.stale IS
    'True if the paragraphs have changed since the synopsis was written.';
COMMENT ON COLUMN synopses.last_text IS
    'While the summarised paragraphs are missing from the file, this holds the text that they last '
    'had.';
COMMENT ON COLUMN synopses.sealed IS
    'True if the file was made non-confidential, but the text that the synopsis describes stayed '
    'confidential.';
COMMENT ON POLICY sealed ON synopses IS 'Only admins and owners see a sealed synopsis.';
COMMENT ON POLICY in_reach ON synopses IS
    'The worker can reach a synopsis only if it can see a passage of the same file. In addition, '
    'the synopsis must be indexed as a passage, or its book must have automatic synopses turned '
    'on.';
COMMENT ON POLICY work ON synopses IS
    'The worker adds and deletes only synopses that the chat model wrote, in books that have '
    'automatic synopses turned on.';
COMMENT ON POLICY work_from ON synopses IS
    'The worker can read every synopsis that the policy in_reach allows, including synopses that '
    'people wrote.';

COMMENT ON TABLE auto_synopses IS
    'A book has a row here while automatic synopses, which the chat model writes, are turned on. '
    'The row holds the worker''s progress, and none of the book''s text.';
COMMENT ON COLUMN auto_synopses.due_at IS
    'This is when the worker should next work on the book, or null if there is nothing to do.';
COMMENT ON COLUMN auto_synopses.edited_at IS
    'This is the time of the latest commit since automatic synopses were turned on.';
COMMENT ON COLUMN auto_synopses.busy_until IS 'One worker has claimed the book until this time.';
COMMENT ON COLUMN auto_synopses.resume_after IS
    'The worker resumes after this cursor in the book''s list of scenes.';
COMMENT ON COLUMN auto_synopses.failures IS 'This counts consecutive failures.';
COMMENT ON COLUMN auto_synopses.pause IS
    'This says why the work is paused, as JSON with a reason code and the values for its message.';
COMMENT ON POLICY in_reach ON auto_synopses IS
    'The row is hidden from whoever cannot see its book.';
COMMENT ON POLICY wake ON auto_synopses IS
    'Writers may update the row, so that a commit can set due_at and edited_at.';

-- The index

COMMENT ON TABLE embedding_models IS
    'Each row is an embedding model that has been used. The current model is the one with the '
    'latest adopted_at.';
COMMENT ON COLUMN embedding_models.probe IS
    'This is the model''s vector for a fixed text. Embedding that text again shows whether the '
    'model behind the name has changed.';

COMMENT ON TABLE book_indexes IS
    'Each row holds the state of a book''s search index, and none of the book''s text. A '
    'transaction that changes a book or its index locks this row first.';
COMMENT ON COLUMN book_indexes.wanted IS
    'True if the book should be embedded. While it is false, embedding is deferred.';
COMMENT ON COLUMN book_indexes.was_complete IS
    'True if, at some time, all the paragraphs that the book then had were embedded.';
COMMENT ON COLUMN book_indexes.turn IS
    'This numbers the book''s indexing jobs, and is part of each job''s dedupe_key in pgqueuer.';
COMMENT ON COLUMN book_indexes.erasures IS
    'This counts the times that passages were deleted. A change invalidates cached copies of the '
    'index.';
COMMENT ON COLUMN book_indexes.covered_by IS
    'If the last commit or indexing job left nothing to embed, this is the embedding model''s id. '
    'Otherwise it is 0.';
COMMENT ON COLUMN book_indexes.revision IS
    'This is the book''s latest pieces.revision, as of the last update of covered_by.';
COMMENT ON COLUMN book_indexes.refused IS
    'This is the number of paragraphs that the embedding model refused.';
COMMENT ON COLUMN book_indexes.failure IS
    'This says why the indexing job keeps failing, as JSON with a reason code and the values for '
    'its message.';
COMMENT ON COLUMN book_indexes.arrangement IS
    'This counter grows whenever passages may have been added, removed or moved.';
COMMENT ON POLICY keep ON book_indexes IS
    'Whoever sees a book may update this row, because any reader''s search can start the indexing. '
    'This policy has no FOR clause, so it also lets them read and insert the row.';
COMMENT ON FUNCTION drop_snapshots IS
    'Deletes a book''s row in index_snapshots when passages are deleted, because the snapshot '
    'holds the words and vectors of those passages.';

COMMENT ON TABLE passages IS
    'Each row is an indexed paragraph. One row covers all the commits in which the paragraph''s '
    'text stays in its file. A synopsis is indexed as a passage too.';
COMMENT ON COLUMN passages.confidential IS
    'This is always false. The foreign key to files includes this column, so a confidential file '
    'cannot have passages.';
COMMENT ON COLUMN passages.until IS
    'This is the first commit without the paragraph. It is null for a present paragraph, and 0 '
    'for a synopsis.';
COMMENT ON COLUMN passages.number IS 'This is the paragraph''s latest position in its file.';
COMMENT ON COLUMN passages.headings IS
    'These are the headings above the paragraph, one per line, outermost first.';
COMMENT ON COLUMN passages.pointer IS
    'In a structured file, this is the JSON pointer of the value that holds the text.';
COMMENT ON COLUMN passages.prose IS
    'This is the text to embed and rank, or null if that is the same as the column text.';
COMMENT ON COLUMN passages.lead_in IS 'This is the text that introduces the paragraph.';
COMMENT ON COLUMN passages.markup IS
    'These are the passage''s markup elements as JSON, or null for one paragraph of plain text.';
COMMENT ON COLUMN passages.outdated IS
    'True if an earlier release of Pasaje parsed the file, so that the file must be parsed again.';
COMMENT ON POLICY work ON passages IS
    'The worker reads, inserts and updates passages only in the team whose id is in the setting '
    'pasaje.team. The policies only_outdated and only_synopses further limit its writes.';
COMMENT ON POLICY only_outdated ON passages IS 'The worker updates only outdated passages.';
COMMENT ON POLICY only_synopses ON passages IS
    'The worker inserts passages only for synopses, so a job cannot put back the paragraphs of a '
    'file that has since been made confidential.';

COMMENT ON TABLE pieces IS
    'Each row is a chunk of a passage''s prose, with its vector. Each chunk stores its own copy of '
    'the vector, so that the vector is hidden and deleted along with the text.';
COMMENT ON COLUMN pieces.present IS
    'True if the chunk''s passage is a paragraph in the latest commit.';
COMMENT ON COLUMN pieces.digest IS
    'This is a hash of the team and the text. Chunks with the same digest reuse one embedding.';
COMMENT ON COLUMN pieces.model_id IS
    'This is the embedding model''s id. It is 0 until the chunk is embedded, and negative while '
    'the chunk has a temporary vector made from nearly the same words.';
COMMENT ON COLUMN pieces.embedding IS
    'This is null until the chunk is embedded, and stays null if the model refuses the chunk.';
COMMENT ON COLUMN pieces.earlier_embedding IS
    'This is the previous model''s vector. It is kept until the whole book is embedded with the '
    'new model, so that switching back before then needs no new embedding.';
COMMENT ON COLUMN pieces.revision IS
    'The application sets this from the sequence piece_revisions when it updates the row, so that '
    'a cache can load just the rows that have changed.';
COMMENT ON POLICY work ON pieces IS
    'The worker reads and writes chunks only in the team whose id is in the setting pasaje.team. '
    'Restrictive policies further limit its inserts and deletes.';
COMMENT ON POLICY only_outdated ON pieces IS
    'Only an outdated passage''s chunks can be deleted directly.';
COMMENT ON POLICY only_synopses_or_outdated ON pieces IS
    'The worker adds chunks only to synopses and outdated passages.';

COMMENT ON TABLE index_snapshots IS
    'Each row is a stored copy of the in-memory arrays that a search uses for one book, so that '
    'they load in one read. model_id, erasures, arrangement and revision identify the state of the '
    'index that was copied.';
COMMENT ON POLICY list ON index_snapshots IS
    'The worker sees which snapshots exist. It has no grant to read their arrays.';

-- Kept questions

COMMENT ON TABLE question_keeping IS
    'A team has a row here while it stores the questions asked of its KNOWLEDGE books. Deleting '
    'the row deletes the team''s rows in questions and found_files.';
COMMENT ON POLICY decide ON question_keeping IS
    'Only an owner decides whether questions are kept, and for how many days.';
COMMENT ON POLICY sweep ON question_keeping IS
    'The worker reads each team''s retention period, in order to delete older questions.';
COMMENT ON VIEW first_kept_days IS
    'This gives each team''s earliest day whose questions are still kept.';
COMMENT ON FUNCTION keeps_questions IS
    'Says whether a book is a KNOWLEDGE book of a team that keeps questions.';

COMMENT ON TABLE questions IS
    'Each row is a question that was put to a knowledge book on one day. Nothing says who asked '
    'it, or at what time.';
COMMENT ON COLUMN questions.embedding IS 'The vector is stored as float16.';
COMMENT ON COLUMN questions.verdict IS
    'This says how well the books covered the question, according to that day''s last answer to '
    'it.';
COMMENT ON COLUMN questions.passage_id IS
    'This is the passage that was the top search hit. It has no foreign key, because the question '
    'outlives the passage.';
COMMENT ON POLICY judge ON questions IS
    'Admins and owners update their team''s questions. The grant limits which columns they can '
    'change.';
COMMENT ON FUNCTION keep_question IS
    'Records a question, its top search hit and the files that the search found. It does nothing '
    'unless the book''s team keeps questions and is in my_teams().';
COMMENT ON FUNCTION mark_unanswered IS
    'Lets any member mark one of their team''s kept questions as unanswered.';

COMMENT ON TABLE found_files IS
    'Each row holds the last day on which the search for a kept question found a file.';

-- Jobs

COMMENT ON TABLE pgqueuer IS
    'This is the queue of background jobs. The PgQueuer library defines this table and the other '
    'tables whose names start with pgqueuer.';
COMMENT ON POLICY enqueue ON pgqueuer IS
    'A caller adds jobs for the books that they can see. This policy has no FOR clause, so they '
    'can also read those jobs. A job''s book is the id at the start of its dedupe_key.';

COMMENT ON TABLE pgqueuer_log IS 'PgQueuer records each change of a job''s status here.';

COMMENT ON TABLE pgqueuer_statistics IS 'PgQueuer sums up its log here.';

COMMENT ON TABLE pgqueuer_schedules IS
    'PgQueuer keeps recurring jobs here. Pasaje does not use this table.';
COMMENT ON FUNCTION fn_pgqueuer_changed IS 'Notifies the workers that the queue has changed.';
COMMENT ON FUNCTION queue_mail IS
    'Queues a job that sends a mail. The job holds no secret, because the worker generates any '
    'secret when it sends the mail.';
COMMENT ON FUNCTION queue_warnings IS
    'Queues a warning mail to the admins and owners of each team whose balance has fallen below '
    'warn_below. A team is not warned again until its balance has recovered and fallen again. '
    'Teams with no ledger entries are skipped.';
COMMENT ON FUNCTION describe_warning IS
    'Returns the email address, team name and balance for a warning mail about low credits. '
    'Returns no row if the balance is no longer low, or the user is no longer an admin or owner.';

COMMENT ON TABLE alembic_version IS
    'This holds the number of the last migration that was applied, which is also the version of '
    'the stored data''s format.';
