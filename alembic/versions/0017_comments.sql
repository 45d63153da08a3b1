-- Who the caller is, and what they can reach
COMMENT ON VIEW live_tokens IS
    'These are the access tokens that have not expired, and whose secret has not.';
COMMENT ON VIEW caller_token IS
    'This is the live token that the transaction names in pasaje.token, if any. It loses full '
    'access while pasaje.narrowed is on, as it is over MCP.';
COMMENT ON FUNCTION caller_id IS 'Returns the user whose token the transaction names, or null.';
COMMENT ON FUNCTION caller_with_full_access IS
    'Returns the calling user if their token has full access, and otherwise null.';
COMMENT ON FUNCTION caller_is_operator IS
    'Says whether the caller is an operator whose token has full access.';
COMMENT ON FUNCTION caller_may_comment IS
    'Says whether the caller has a token that is not read-only.';
COMMENT ON FUNCTION caller_is_vouched IS
    'Says whether the identity provider or the operator vouches for the caller''s token.';
COMMENT ON FUNCTION caller_domain IS
    'Returns the domain that the identity provider gave for the caller. It is null unless their '
    'token has full access and is vouched for.';
COMMENT ON FUNCTION has_lapsed IS
    'Says whether a sign-in at the identity provider is more than 30 days old.';
COMMENT ON FUNCTION my_teams IS
    'Returns the teams in which the caller can act with at least this role. A scoped token acts '
    'as a writer at most, a read-only one as an editor, and one limited to some books only in '
    'their teams.';
COMMENT ON FUNCTION teams_i_oversee IS
    'Returns the teams in which the calling user is an admin or owner, whatever their token''s '
    'scope.';
COMMENT ON FUNCTION can_appoint IS
    'Says whether the caller may give or take away this role. That takes an admin, or an owner '
    'for the role of owner.';
COMMENT ON FUNCTION books_that_name_me IS
    'Returns the books whose access list has the caller or one of their groups.';
COMMENT ON FUNCTION my_tokens_books IS
    'Returns the books that the caller''s token is limited to, or null if it has no such limit.';
COMMENT ON FUNCTION is_confidential IS
    'Says whether one text of a file is confidential, because the file is marked or the text is '
    'sealed.';
COMMENT ON VIEW writable_books IS 'These are the books that the caller sees and may write in.';
COMMENT ON VIEW readable_files IS
    'These are the files that the caller may read. A confidential one takes an admin or owner.';
COMMENT ON VIEW writable_files IS
    'These are the files that the caller may change. A confidential one takes an admin or owner.';
COMMENT ON FUNCTION key_has_lapsed IS 'Says whether a moment is more than 24 hours ago.';

-- Accounts

COMMENT ON TABLE users IS
    'Each row is an account. A deleted account keeps its row without its name and address, '
    'because commits and the ledger refer to it.';
COMMENT ON COLUMN users.email IS 'The address is in lower case.';
COMMENT ON COLUMN users.is_operator IS
    'An operator grants credits to any team and disables accounts.';
COMMENT ON COLUMN users.language IS 'Mail to the user is written in this language.';
COMMENT ON COLUMN users.is_proved IS 'The user has shown that the address is theirs.';
COMMENT ON POLICY read_actors ON users IS 'Whoever reads an audit event sees who acted.';
COMMENT ON POLICY read_authors ON users IS
    'Whoever reads a commit sees its author, even one who has left the team.';
COMMENT ON POLICY rename ON users IS
    'A user changes their own account, with a token that has full access.';
COMMENT ON FUNCTION drop_drafts IS 'Deletes the drafts of an account that has been deleted.';
COMMENT ON FUNCTION revoke_tokens IS
    'Revokes a disabled account''s tokens and the invitations that it made.';
COMMENT ON FUNCTION delete_account IS
    'Deletes the caller''s memberships and credentials, and removes their name and address from '
    'the account and their address from the audit log.';
COMMENT ON FUNCTION set_disabled IS
    'Lets an operator disable or enable an account. Returns its id, or null if nothing was '
    'changed.';

COMMENT ON TABLE passwords IS
    'Each row is a user''s Argon2id hash. It is kept apart from users, which teammates can read.';

COMMENT ON TABLE identities IS 'Each row says who a user is to an identity provider.';
COMMENT ON COLUMN identities.domain IS
    'The provider vouched for this organisation''s domain at the last sign-in.';
COMMENT ON FUNCTION is_expected IS
    'Says whether an address has an invitation, or some team admits its domain.';

COMMENT ON TABLE account_links IS
    'Each row is a single-use link for an account, such as one that resets its password. Using '
    'the link deletes the row.';

COMMENT ON TABLE access_tokens IS
    'Each row is a session, an API token or the token of an OAuth grant. Revoking it deletes the '
    'row.';
COMMENT ON COLUMN access_tokens.full_access IS
    'A token without full access is scoped: it acts as a writer at most.';
COMMENT ON COLUMN access_tokens.book_ids IS
    'The token reaches only these books. Null sets no limit.';
COMMENT ON COLUMN access_tokens.client_id IS 'The token was granted to this OAuth client.';
COMMENT ON COLUMN access_tokens.secret_expires_at IS
    'An OAuth token''s secret stops working then, and a refresh replaces it.';
COMMENT ON COLUMN access_tokens.is_vouched IS
    'The identity provider or the operator vouches for the token. A team that requires single '
    'sign-on accepts no other.';
COMMENT ON COLUMN access_tokens.confirmed_at IS
    'The user last signed in at the provider then. It is null unless the provider is who vouches.';
COMMENT ON POLICY manage ON access_tokens IS
    'A user with full access lists, makes and revokes their own tokens.';
COMMENT ON POLICY sign_out ON access_tokens IS 'Any token can see and revoke itself.';
COMMENT ON POLICY renew ON access_tokens IS
    'The sign-in role issues, refreshes and revokes OAuth tokens.';
COMMENT ON POLICY sweep ON access_tokens IS 'The worker deletes expired sessions and OAuth tokens.';
COMMENT ON FUNCTION audit_token IS
    'Logs a token''s creation or revocation in each team that it reaches. Sessions are left out.';
COMMENT ON FUNCTION inherit_vouching IS
    'Gives a new token the vouching of the token that makes it, so that making another gains no '
    'time.';
COMMENT ON FUNCTION refuse_disabled IS 'Refuses a new token for a disabled account.';
COMMENT ON FUNCTION authenticate IS
    'Finds the live token with this hash, records its use to the minute, and counts the request '
    'against the user''s rate limit. is_resting says that a lapsed single sign-on has cost the '
    'token a team, and wait is in seconds.';
COMMENT ON FUNCTION confirm_tokens IS
    'Records a new sign-in at the identity provider on the user''s tokens that it vouches for.';
COMMENT ON FUNCTION end_access IS
    'Revokes an account''s tokens, except those from the command line. With wholly, it revokes '
    'those too, and the invitations that the account made.';

COMMENT ON TABLE oauth_clients IS
    'Each row is an OAuth client. Its id is one that Pasaje gave it, or the URL of its metadata '
    'document.';
COMMENT ON COLUMN oauth_clients.registration IS
    'This is the client''s metadata as JSON, without its secret.';
COMMENT ON COLUMN oauth_clients.secret_hash IS 'It is null for a public client.';
COMMENT ON COLUMN oauth_clients.fresh_until IS
    'The metadata document must be fetched again after this.';

COMMENT ON TABLE oauth_grants IS
    'Each row is a user''s consent to an OAuth client, with the hashes of its code and refresh '
    'token.';
COMMENT ON COLUMN oauth_grants.request IS 'This is what the client asked for, as JSON.';
COMMENT ON COLUMN oauth_grants.family_hash IS
    'This is the hash of the part that all the grant''s refresh tokens share, by which a spent '
    'one is recognised.';
COMMENT ON COLUMN oauth_grants.refresh_hash IS 'It is null until the code is used.';
COMMENT ON COLUMN oauth_grants.refresh_salt IS
    'With the refresh token that was spent last, it gives the secrets that replaced that token, '
    'so a refresh can be repeated for a moment.';
COMMENT ON POLICY consent ON oauth_grants IS
    'A user with full access records consent for an OAuth token of their own.';

COMMENT ON TABLE rate_counters IS
    'Each row counts attempts until ends_at. The table is unlogged, so a crash may forget the '
    'counts and no request waits for the disk.';
COMMENT ON POLICY forgive ON rate_counters IS
    'The sign-in role may take back attempts that it has counted.';
COMMENT ON FUNCTION count_attempt IS
    'Counts one attempt. Returns how many seconds to wait, or 0 if the attempt is allowed.';

COMMENT ON TABLE form_receipts IS
    'Each row keeps the response to a form, so that sending the form again does not repeat its '
    'action.';
COMMENT ON COLUMN form_receipts.sealed IS
    'The response is encrypted with a key that only the same form can give. It is null until '
    'there is a response.';

-- Teams

COMMENT ON TABLE teams IS
    'Each row is a team, which owns books and credits. Deleting it deletes all that it owns.';
COMMENT ON COLUMN teams.credit_balance IS
    'This is the sum of the ledger. Only the ledger''s trigger changes it.';
COMMENT ON COLUMN teams.ledger_length IS 'This is the number of the last ledger entry.';
COMMENT ON COLUMN teams.requires_sso IS 'Only tokens that are vouched for reach the team.';
COMMENT ON COLUMN teams.domain IS
    'People whom the identity provider places in this domain join as editors.';
COMMENT ON COLUMN teams.warn_below IS
    'Admins and owners are mailed when the balance falls below this.';
COMMENT ON COLUMN teams.was_warned IS
    'The warning has been queued since the balance last fell low.';
COMMENT ON COLUMN teams.answers_enabled IS
    'The team lets its text be sent to the chat model for answers.';
COMMENT ON POLICY rename ON teams IS
    'Admins and owners change the team''s name and settings, in the columns that are granted.';
COMMENT ON FUNCTION audit_team IS 'Logs a team''s new name.';
COMMENT ON FUNCTION audit_answers IS 'Logs that answers were turned on or off.';
COMMENT ON FUNCTION create_team IS 'Creates a team with the caller as its owner.';
COMMENT ON FUNCTION set_single_sign_on IS
    'Lets an owner require single sign-on and admit a domain. A new domain must be the owner''s '
    'own.';
COMMENT ON FUNCTION teams_awaiting_sso IS
    'Returns the names of the caller''s teams that are closed to them until they use single '
    'sign-on.';
COMMENT ON FUNCTION stored_bytes IS
    'Returns how many bytes of text one of the caller''s teams stores, with its history and what '
    'the caller cannot see.';

COMMENT ON TABLE memberships IS
    'Each row gives a user a role in a team. Each role can do all that the ones before it in '
    'team_role can.';
COMMENT ON COLUMN memberships.weekly_cap IS
    'The member may spend this many credits from Monday to Sunday, UTC. Null sets no cap.';
COMMENT ON POLICY remove ON memberships IS
    'Anyone with full access may leave. Removing another member takes the right to appoint their '
    'role.';
COMMENT ON FUNCTION drop_stale_invitations IS
    'Deletes invitations to a member who is removed or changes role, and those of theirs that '
    'they could no longer make. Otherwise an invitation could undo the change.';
COMMENT ON FUNCTION guard_cap IS 'Lets only an owner set an owner''s cap or their own.';
COMMENT ON FUNCTION guard_owners IS
    'Lets only an owner make or demote an owner. A policy cannot compare the old role with the '
    'new.';
COMMENT ON FUNCTION keep_an_owner IS 'Refuses a change that would leave a team without an owner.';

COMMENT ON TABLE departures IS
    'Each row is someone who left a team or was removed, and whom their domain therefore does not '
    'admit again.';
COMMENT ON COLUMN departures.address_hash IS
    'A hash of the address is kept, because it must outlive the account.';
COMMENT ON FUNCTION address_hash IS 'Hashes an email address together with a team''s id.';
COMMENT ON FUNCTION join_by_domain IS
    'Makes the caller an editor in the teams that admit their domain, until they are in '
    'most_teams. It skips teams that they have left or are invited to.';

COMMENT ON TABLE invitations IS
    'Each row invites an address to a team. Accepting or revoking the invitation deletes the row.';
COMMENT ON COLUMN invitations.mailed_hash IS
    'This is the hash of a second secret that only the addressee is sent, so using it proves the '
    'address.';
COMMENT ON COLUMN invitations.mail_failure IS 'This is the mail server''s final refusal.';
COMMENT ON POLICY mail ON invitations IS
    'The sign-in role records the mailed secret and how the sending went.';
COMMENT ON FUNCTION accept_invitation IS
    'Uses up an invitation to the caller''s address. Returns the team that they joined, or null.';
COMMENT ON FUNCTION describe_invitation IS
    'Returns what the holder of an unexpired invitation''s secret is told about it.';
COMMENT ON FUNCTION resend_invitation IS
    'Queues an invitation''s mail again, unless it was sent. A mail that still waits keeps its '
    'job, so that it arrives once.';

COMMENT ON TABLE groups IS
    'Each row is a named set of a team''s members, which can be given access to restricted books.';

COMMENT ON TABLE group_members IS 'Each row puts a member in a group.';
COMMENT ON FUNCTION audit_group IS
    'Logs a change to a group, to its members or to the books that it can see.';

COMMENT ON TABLE audit_events IS
    'This is each team''s audit log. Only the database''s own functions and triggers write it.';
COMMENT ON COLUMN audit_events.subject IS 'This is the id of what was acted on.';
COMMENT ON COLUMN audit_events.subject_name IS
    'This keeps the name of a subject that may be gone: a token, or a deleted book or its file.';
COMMENT ON FUNCTION audit IS
    'Logs an event with the caller as its actor. It logs nothing for a team that is being '
    'deleted.';
COMMENT ON FUNCTION audit_reads IS
    'Logs that an admin or owner read those of these files that are confidential. It is called '
    'for drafts and threads, which hold a file''s text.';

-- Credits

COMMENT ON TABLE ledger_entries IS
    'Each row is a change to a team''s credits, and is never updated. A grant is positive, and '
    'every other kind is negative.';
COMMENT ON COLUMN ledger_entries.number IS 'A trigger numbers each team''s entries from 1.';
COMMENT ON COLUMN ledger_entries.book_id IS
    'It has no foreign key, because the entry outlives the book.';
COMMENT ON COLUMN ledger_entries.expires_at IS 'The credits that were granted expire then.';
COMMENT ON POLICY charge ON ledger_entries IS
    'A member is charged for their own searches and answers.';
COMMENT ON POLICY operate ON ledger_entries IS
    'An operator grants credits to any team, and sees the grants that they made.';
COMMENT ON POLICY work ON ledger_entries IS
    'The worker charges the team that it names for synopses, in books that have them turned on.';
COMMENT ON FUNCTION audit_grant IS
    'Logs a grant of credits. The actor is the entry''s user, so a monthly allowance has none.';
COMMENT ON FUNCTION pay_for_synopsis IS
    'Spends expiring credits on a synopsis. Triggers fire in order of name, so this comes before '
    'post_entry.';
COMMENT ON FUNCTION post_entry IS
    'Checks a new ledger entry, numbers it and moves the team''s balance. The balance moves '
    'nowhere else.';
COMMENT ON FUNCTION resume_auto_synopses IS
    'Makes a team''s waiting synopses due at once when it is granted credits.';
COMMENT ON FUNCTION obstacle_to_charge IS
    'Returns the name of the rule that charging the caller this price would break, or null.';
COMMENT ON FUNCTION spent_this_week IS
    'Returns what a member has spent on searches and answers since Monday, UTC. It is null unless '
    'the caller is that member, an admin or an owner.';

COMMENT ON TABLE expiring_credits IS
    'Each row is the part of a team''s balance that expires at one moment. The ledger''s triggers '
    'keep it.';
COMMENT ON FUNCTION spend_expiring_credits IS
    'Takes a price from a team''s expiring credits, the soonest first.';
COMMENT ON FUNCTION post_lapsed_credits IS
    'Writes a ledger entry for each part of a team''s balance that has expired.';
COMMENT ON FUNCTION post_expiries IS
    'Posts a team''s expired credits, and then grants what its monthly allowance owes. It runs '
    'before a balance is read or spent, so neither needs a timer.';
COMMENT ON FUNCTION settle_credits IS
    'Runs post_expiries for those of these teams that have something due. It takes them in order, '
    'so that two callers cannot deadlock.';

COMMENT ON TABLE allowances IS
    'Each row gives a team credits for every calendar month, UTC. They expire when the month '
    'ends.';
COMMENT ON COLUMN allowances.granted IS
    'This many have been granted for the month that closes at ends_at.';
COMMENT ON POLICY operate ON allowances IS 'An operator sets any team''s allowance.';
COMMENT ON VIEW allowances_due IS 'These are the teams whose allowance owes them credits now.';

COMMENT ON TABLE idempotency_keys IS
    'Each row ties a user''s request to its ledger entry for 24 hours, so that repeating the '
    'request does not post another.';
COMMENT ON COLUMN idempotency_keys.hits IS
    'A search has been given this many hits. Asking it for more is free.';
COMMENT ON FUNCTION is_new_search IS
    'Remembers a search that came without a key, and says whether it is new. The same search '
    'asked for more hits is not.';

-- Books

COMMENT ON TABLE books IS
    'Each row is a book: a set of files with a history of commits. The policies on its parts '
    'defer to the ones here.';
COMMENT ON COLUMN books.head_number IS
    'This is the number of the last commit, or 0 before the first.';
COMMENT ON COLUMN books.restricted IS
    'Only admins, owners and those in book_members or book_groups see a restricted book.';
COMMENT ON POLICY in_reach ON books IS
    'A restricted book is hidden from members whom it does not name, and a token limited to some '
    'books sees no other.';
COMMENT ON POLICY change ON books IS
    'A writer updates the row in order to commit. The trigger guard_book protects the title and '
    'the restriction.';
COMMENT ON FUNCTION audit_book IS 'Logs that a book was renamed, restricted, opened or deleted.';
COMMENT ON FUNCTION guard_book IS
    'Lets only an admin or owner restrict or open a book, or rename one that someone else made.';
COMMENT ON FUNCTION keep_names IS
    'Copies the names of a book and its files into their audit events before the book is deleted.';
COMMENT ON FUNCTION touch_book IS 'Sets updated_at at a commit or a new title.';
COMMENT ON FUNCTION has_knowledge_base IS
    'Tells a writer whether their team has a KNOWLEDGE book, even one that is hidden from them.';

COMMENT ON TABLE book_members IS 'Each row lets a member see a restricted book.';

COMMENT ON TABLE book_groups IS 'Each row lets a group''s members see a restricted book.';

COMMENT ON TABLE commits IS 'Each row is a commit, and is numbered from 1 in its book.';
COMMENT ON COLUMN commits.through IS
    'This was the name of the token that made it. It is null for a signed-in session.';
COMMENT ON FUNCTION record_token IS
    'Copies the id and name of the caller''s token into a new row, because revoking a token '
    'deletes it.';

COMMENT ON TABLE files IS
    'Each row is what stays the same of a file through edits, renames and deletion.';
COMMENT ON COLUMN files.confidential IS
    'The file is marked confidential now, which covers its whole history.';
COMMENT ON COLUMN files.flipped_in IS 'This is the commit at which the mark last changed.';
COMMENT ON COLUMN files.sealed_before IS
    'After unmarking, the texts from before this commit are sealed: they stay confidential. With '
    '0, none is.';
COMMENT ON COLUMN files.opened_text IS
    'This is the written_in of the one text that the unmarking opened.';
COMMENT ON POLICY mark ON files IS 'Admins and owners mark and unmark files.';
COMMENT ON FUNCTION audit_mark IS 'Logs that a file was marked confidential or unmarked.';
COMMENT ON FUNCTION drop_passages IS
    'Deletes a file''s passages, and so their vectors, when it is marked or its sealed history is '
    'opened.';
COMMENT ON FUNCTION open_history IS
    'Unseals a file''s threads, deletes its fingerprint and logs the event when its history is '
    'opened.';
COMMENT ON FUNCTION seal_threads IS
    'Seals a file''s threads when it is unmarked, except those whose comments were all made on '
    'the opened text before the mark.';
COMMENT ON FUNCTION purge_file IS
    'Lets an admin or owner erase a deleted file''s texts and all that quotes them. Its versions '
    'stay, and share one empty content.';

COMMENT ON TABLE file_versions IS 'Each row is a file''s path and content over a range of commits.';
COMMENT ON COLUMN file_versions.since IS 'This is the first commit that has the version.';
COMMENT ON COLUMN file_versions.until IS
    'This is the first commit that no longer has it. It is null for the present version.';
COMMENT ON COLUMN file_versions.reading_order IS
    'This key sorts paths as a reader would, with 2.md before 10.md.';
COMMENT ON COLUMN file_versions.written_in IS 'This picks the version''s row in contents.';
COMMENT ON POLICY supersede ON file_versions IS
    'A writer may end a present version, and can change no earlier one.';
COMMENT ON POLICY indexed ON file_versions IS
    'The worker sees the present versions of files whose passages it sees.';
COMMENT ON POLICY work ON file_versions IS
    'The worker sees paths in the team that it names, in books that have automatic synopses.';
COMMENT ON FUNCTION audit_file_deletion IS
    'Logs a file''s deletion. It runs when the transaction commits, because a version ends before '
    'its successor is written.';
COMMENT ON VIEW versions_just_written IS
    'These are the present versions that this transaction has written, and has therefore passed a '
    'policy for.';

COMMENT ON TABLE contents IS
    'Each row is one text of a file. It is kept apart from file_versions so that a policy can '
    'hide the text and show the path.';
COMMENT ON COLUMN contents.written_in IS
    'This is the commit that wrote the text. It is negated for a text that an import gave and a '
    'merge then changed.';
COMMENT ON COLUMN contents.text IS
    'This is UTF-8, or a zstd frame if the text is packed. A present version is never packed.';
COMMENT ON COLUMN contents.unpacked_bytes IS
    'This is the size of a packed text when whole. It is null unless the text is packed.';
COMMENT ON COLUMN contents.against IS
    'This is the written_in of the text that is the frame''s dictionary, if it has one.';
COMMENT ON COLUMN contents.digest IS 'This is the SHA-256 of a packed text when whole.';
COMMENT ON COLUMN contents.depth IS
    'This is the length of the longest chain of packed texts that ends here.';
COMMENT ON POLICY read ON contents IS
    'No caller selects a confidential or sealed text, not even an owner. The way to one is '
    'read_confidential.';
COMMENT ON POLICY imported ON contents IS
    'A text that an import gave, and that the book did not take whole, is for its importer alone.';
COMMENT ON POLICY reread ON contents IS
    'The worker reads a file''s present text only while its passages are outdated.';
COMMENT ON FUNCTION content_chains IS
    'Returns the wanted contents and those that they are packed against, under the caller''s '
    'policies.';
COMMENT ON FUNCTION read_confidential IS
    'Gives an admin or owner confidential or sealed contents, and logs each file as read.';
COMMENT ON FUNCTION read_to_pack IS
    'Returns contents of files that this transaction has just written, so that they can be '
    'packed. The user is shown nothing, so no read is logged.';
COMMENT ON FUNCTION repack IS
    'Makes a file''s present text whole and packs one earlier text. The transaction must have '
    'just written the file.';

COMMENT ON TABLE fingerprints IS
    'Each row holds the hashes by which a copy of a file''s confidential text is recognised. No '
    'role reads them, because they would give the text away.';
COMMENT ON COLUMN fingerprints.shingles IS
    'These are the sorted hashes of each five words in a row of the confidential texts.';
COMMENT ON COLUMN fingerprints.size IS 'The last of those texts has this many shingles.';
COMMENT ON COLUMN fingerprints.opened IS
    'These are the shingles of the text that the unmarking opened.';
COMMENT ON FUNCTION update_fingerprint IS
    'Adds the shingles of a confidential text to a file''s fingerprint, or takes away those of a '
    'text that is opened.';
COMMENT ON FUNCTION confidential_copies IS
    'Says which of some texts, counted from 1, are copies of a confidential file of the book. '
    'given has their shingles end to end, and starts says where each text''s begin.';
COMMENT ON FUNCTION has_sealed_words IS
    'Tells an admin or owner whether a text brings back words that were taken out of a file '
    'before it was unmarked.';

COMMENT ON TABLE purges IS
    'Each row tells every process to empty its cache of a book in which a file was erased.';

COMMENT ON TABLE drafts IS
    'Each row is a user''s own uncommitted text, for a file or for a path that has none yet. It '
    'outlives their membership.';
COMMENT ON COLUMN drafts.file_id IS 'It is null for a new file.';
COMMENT ON COLUMN drafts.will_be_confidential IS
    'A new file is to be confidential. An existing file has its own mark.';
COMMENT ON COLUMN drafts.base_number IS 'The draft is based on this commit.';
COMMENT ON COLUMN drafts.token_id IS 'This access token saved it last.';
COMMENT ON COLUMN drafts.is_blind IS
    'It was begun with no base commit, on a file that another token had written last.';
COMMENT ON POLICY own ON drafts IS
    'Only its author sees a draft, and only while they may read its file or the file now at its '
    'path.';

COMMENT ON TABLE draft_counters IS
    'Each row has the last version number that any of a user''s drafts in a book was given.';

COMMENT ON TABLE imported_files IS
    'Each row records what one import gave for one file. It is the base of the next import''s '
    'merge.';
COMMENT ON COLUMN imported_files.source_id IS 'This is the same for every copy of one document.';
COMMENT ON COLUMN imported_files.folder IS
    'This is the name of the folder or zip that was imported, or empty.';
COMMENT ON COLUMN imported_files.source_path IS
    'The document would have this path as a single file.';
COMMENT ON COLUMN imported_files.is_lacking IS
    'The import lacked the file, which the user''s earlier import had.';
COMMENT ON COLUMN imported_files.commit_number IS 'It is 0 if the import changed nothing.';

COMMENT ON TABLE pages_read IS
    'Each row is a page of a long file that an assistant''s token has been given.';

-- Annotations

COMMENT ON TABLE notes IS 'Each row is a member''s note on a whole book.';
COMMENT ON POLICY in_reach ON notes IS 'A note is hidden with its book.';
COMMENT ON POLICY remove ON notes IS 'Admins and owners delete anyone''s note.';

COMMENT ON TABLE threads IS
    'Each row anchors comments to a range of a file. Commits move the anchor with its text.';
COMMENT ON COLUMN threads.written_in IS 'start, stop and paragraph point into this content.';
COMMENT ON COLUMN threads.start IS 'start and stop count UTF-16 units.';
COMMENT ON COLUMN threads.is_gone IS
    'The quoted text is gone, and the anchor stays where it last was.';
COMMENT ON COLUMN threads.sealed IS
    'The thread stays confidential with its file''s earlier texts, and no commit moves it.';
COMMENT ON POLICY in_reach ON threads IS 'A thread is hidden from whoever may not read its file.';
COMMENT ON POLICY sealed ON threads IS 'Only admins and owners see a sealed thread.';

COMMENT ON TABLE comments IS 'Each row is a comment in a thread.';
COMMENT ON POLICY in_reach ON comments IS 'A comment is hidden with its thread.';
COMMENT ON POLICY remove ON comments IS 'Admins and owners delete anyone''s comment.';
COMMENT ON FUNCTION drop_empty_thread IS
    'Deletes a thread with its last comment. No role deletes a thread directly.';

COMMENT ON TABLE names IS
    'Each row is a character or a place in a book. A change makes a new row, so the id also tells '
    'the version.';
COMMENT ON COLUMN names.excluding IS 'These phrases do not count as mentions of it.';

COMMENT ON TABLE synopses IS 'Each row is a summary of a run of paragraphs. No two runs overlap.';
COMMENT ON COLUMN synopses.first_paragraph IS
    'The run goes by paragraph numbers at the last commit. They are null while its paragraphs are '
    'gone.';
COMMENT ON COLUMN synopses.described IS
    'These are the paragraphs as they were when it was written.';
COMMENT ON COLUMN synopses.stale IS 'The paragraphs have changed since it was written.';
COMMENT ON COLUMN synopses.last_text IS
    'While its paragraphs are gone, these are the ones that it was last on.';
COMMENT ON COLUMN synopses.sealed IS
    'It tells of text that stayed confidential when its file was unmarked.';
COMMENT ON POLICY sealed ON synopses IS 'Only admins and owners see a sealed synopsis.';
COMMENT ON POLICY in_reach ON synopses IS
    'The worker reaches only synopses of files whose passages it sees. They must also be indexed, '
    'or in a book that has automatic synopses.';
COMMENT ON POLICY work ON synopses IS
    'The worker writes only the model''s synopses, in books that have them turned on.';
COMMENT ON POLICY work_from ON synopses IS
    'The worker reads people''s synopses too, as far as in_reach allows.';

COMMENT ON TABLE auto_synopses IS
    'A book has a row while the chat model writes its synopses. The row holds the worker''s '
    'progress, and no text.';
COMMENT ON COLUMN auto_synopses.due_at IS 'It is null while there is nothing to do.';
COMMENT ON COLUMN auto_synopses.edited_at IS
    'This is the time of the last commit since they were turned on.';
COMMENT ON COLUMN auto_synopses.busy_until IS 'One worker holds the book until then.';
COMMENT ON COLUMN auto_synopses.resume_after IS 'This is a cursor in the book''s scenes.';
COMMENT ON COLUMN auto_synopses.failures IS 'This counts failures in a row.';
COMMENT ON COLUMN auto_synopses.pause IS
    'This says why the work waits, as a reason and its values in JSON.';
COMMENT ON POLICY in_reach ON auto_synopses IS 'The row is hidden with its book.';
COMMENT ON POLICY wake ON auto_synopses IS 'A writer''s commit makes the book due again.';

-- The index

COMMENT ON TABLE embedding_models IS
    'Each row is an embedding model that has been used. The one adopted last is current.';
COMMENT ON COLUMN embedding_models.probe IS
    'This is the model''s vector for a fixed text, which shows whether a name still means the '
    'same model.';

COMMENT ON TABLE book_indexes IS
    'Each row holds the state of a book''s index, and no text. Whoever changes a book or its '
    'index locks this row first.';
COMMENT ON COLUMN book_indexes.wanted IS 'The book is to be embedded.';
COMMENT ON COLUMN book_indexes.was_complete IS
    'All its present paragraphs have been embedded at some time.';
COMMENT ON COLUMN book_indexes.turn IS
    'This numbers the book''s indexing jobs, and is part of a job''s key.';
COMMENT ON COLUMN book_indexes.erasures IS
    'This counts the times that passages were deleted, which makes cached copies invalid.';
COMMENT ON COLUMN book_indexes.covered_by IS
    'Nothing was left to embed for this model after the last commit or job. Otherwise it is 0.';
COMMENT ON COLUMN book_indexes.revision IS 'The book''s pieces had reached this revision then.';
COMMENT ON COLUMN book_indexes.refused IS 'The model refused this many paragraphs.';
COMMENT ON COLUMN book_indexes.failure IS
    'This says why the job keeps failing, as a reason and its values in JSON.';
COMMENT ON COLUMN book_indexes.arrangement IS 'This grows whenever passages may have moved.';
COMMENT ON POLICY keep ON book_indexes IS
    'Whoever sees a book may update this row, because any reader''s search can start the '
    'indexing.';
COMMENT ON FUNCTION drop_snapshots IS
    'Deletes a book''s snapshot when passages are deleted, because it holds their words and '
    'vectors.';

COMMENT ON TABLE passages IS
    'Each row is a paragraph, for as long as its text stays in its file. A synopsis is indexed as '
    'a passage too.';
COMMENT ON COLUMN passages.confidential IS
    'It is always false. With the foreign key to files, that makes a passage of a confidential '
    'file impossible.';
COMMENT ON COLUMN passages.until IS
    'This is the first commit without the paragraph. It is null for a present paragraph, and 0 '
    'for a synopsis.';
COMMENT ON COLUMN passages.number IS 'This is the last place that the paragraph had in its file.';
COMMENT ON COLUMN passages.headings IS
    'The headings above it are one to a line, the outermost first.';
COMMENT ON COLUMN passages.pointer IS 'This says where the text stands in a structured file.';
COMMENT ON COLUMN passages.prose IS
    'This is what is embedded and ranked, where that differs from text.';
COMMENT ON COLUMN passages.lead_in IS 'This is the text that introduces the paragraph.';
COMMENT ON COLUMN passages.markup IS
    'This has its elements in JSON, unless it is one paragraph of plain text.';
COMMENT ON COLUMN passages.outdated IS
    'An earlier release read the file, and it is to be read again.';
COMMENT ON POLICY work ON passages IS
    'The worker sees the passages of the one team that it names in pasaje.team.';
COMMENT ON POLICY only_outdated ON passages IS 'The worker updates only outdated passages.';
COMMENT ON POLICY only_synopses ON passages IS
    'The worker adds only synopses, so a job cannot bring back the text of a file that has been '
    'marked.';

COMMENT ON TABLE pieces IS
    'Each row is a chunk of a passage''s prose with its vector. It has its own copy of the '
    'vector, which is thus hidden and deleted with the text.';
COMMENT ON COLUMN pieces.present IS 'Its passage is a paragraph of the last commit.';
COMMENT ON COLUMN pieces.digest IS
    'This is a hash of the team and the text. Chunks with the same digest reuse one embedding.';
COMMENT ON COLUMN pieces.model_id IS
    'It is 0 until the chunk is embedded, and negative while the vector is a stand-in made from '
    'nearly the same words.';
COMMENT ON COLUMN pieces.embedding IS
    'It is null until the chunk is embedded, or if the model refused it.';
COMMENT ON COLUMN pieces.earlier_embedding IS
    'The previous model''s vector is kept until the book is done with the new one, so going back '
    'costs nothing.';
COMMENT ON COLUMN pieces.revision IS
    'Each update takes the next value of piece_revisions, so a cache can load only what has '
    'changed.';
COMMENT ON POLICY work ON pieces IS
    'The worker sees the chunks of the one team that it names in pasaje.team.';
COMMENT ON POLICY only_outdated ON pieces IS
    'Only an outdated passage''s chunks can be deleted directly.';
COMMENT ON POLICY only_synopses_or_outdated ON pieces IS
    'The worker adds chunks only to synopses and outdated passages.';

COMMENT ON TABLE index_snapshots IS
    'Each row is a book''s index as a search holds it in memory, so that it loads in one read. '
    'model_id, erasures, arrangement and revision say which state it shows.';
COMMENT ON POLICY list ON index_snapshots IS
    'The worker sees which snapshots exist. It has no grant to read their arrays.';

-- Kept questions

COMMENT ON TABLE question_keeping IS
    'A team has a row while it keeps the questions put to its knowledge books. Deleting the row '
    'erases all that was kept.';
COMMENT ON POLICY decide ON question_keeping IS
    'Only an owner decides whether questions are kept, and for how many days.';
COMMENT ON POLICY sweep ON question_keeping IS
    'The worker reads each team''s period in order to delete what is older.';
COMMENT ON VIEW first_kept_days IS
    'This gives each team''s earliest day whose questions are still kept.';
COMMENT ON FUNCTION keeps_questions IS
    'Says whether a book is a KNOWLEDGE book of a team that keeps questions.';

COMMENT ON TABLE questions IS
    'Each row is a question that was put to a knowledge book on one day. Nothing says who asked '
    'it, or at what time.';
COMMENT ON COLUMN questions.embedding IS 'The vector is stored as float16.';
COMMENT ON COLUMN questions.verdict IS 'This is the verdict of that day''s last answer.';
COMMENT ON COLUMN questions.passage_id IS
    'This was the best hit. It has no foreign key, because the question outlives the passage.';
COMMENT ON POLICY judge ON questions IS
    'Admins and owners update questions, in the columns that are granted.';
COMMENT ON FUNCTION keep_question IS
    'Records a question, its best hit and the files that it found, if the caller''s team keeps '
    'questions.';
COMMENT ON FUNCTION mark_unanswered IS
    'Lets any member mark one of their team''s kept questions as unanswered.';

COMMENT ON TABLE found_files IS 'Each row has the last day on which a kept question found a file.';

-- Jobs

COMMENT ON TABLE pgqueuer IS
    'This is the queue of background jobs. The PgQueuer library defines it, and the other tables '
    'named after it.';
COMMENT ON POLICY enqueue ON pgqueuer IS
    'A caller sees and adds the jobs of books that they see. Such a job''s dedupe_key starts with '
    'its book''s id.';

COMMENT ON TABLE pgqueuer_log IS 'PgQueuer records each change of a job''s status here.';

COMMENT ON TABLE pgqueuer_statistics IS 'PgQueuer sums up its log here.';

COMMENT ON TABLE pgqueuer_schedules IS
    'PgQueuer keeps recurring jobs here. Pasaje does not use it.';
COMMENT ON FUNCTION fn_pgqueuer_changed IS 'Notifies the workers that the queue has changed.';
COMMENT ON FUNCTION queue_mail IS
    'Queues a mail. The job holds no secret, because the worker makes that as it sends.';
COMMENT ON FUNCTION queue_warnings IS
    'Queues a mail to a team''s admins and owners, once each time that its balance falls low.';
COMMENT ON FUNCTION describe_warning IS
    'Returns what a mail about low credits says, if the balance is still low and the user is '
    'still an admin or owner.';

COMMENT ON TABLE alembic_version IS
    'This holds the number of the last migration, which is the format of the stored data.';
