"""What people say, and what API documents write for it. Entries are separated by commas."""

from typing import Literal, TypeAlias

Action: TypeAlias = Literal["read", "create", "update", "delete", "other"]

PREAMBLES = (
    "please, can you, could you, how do i, how can i, how to, help me, let s, i want to, i need to, i d like "
    "to, i"
)

VERBS: dict[Action, str] = {
    "read": "get, list, show, see, view, read, fetch, retrieve, find, search, look up, look for, look at, "
    "check, display, browse, download, export, count, tell me, give me, inspect, query, describe, "
    "preview, compare, what, which, who, whose, when, where, why, how, is, are, was, were, do, "
    "does, did, has, any, need",
    "create": "create, add, make, new, open, start, set up, file, submit, post, send, write, put, give, "
    "leave, insert, register, sign up, publish, upload, attach, store, save, record, generate, "
    "issue, raise, share, place, book, schedule, invite, grant, define, report, log, build, "
    "launch, say, make a, make an",
    "update": "update, change, edit, modify, set, rename, move, mark, make, put, give, close, reopen, fix, "
    "correct, adjust, replace, switch, configure, require, allow, turn on, turn off, enable, "
    "disable, dismiss, resolve, save, store, patch, reset, raise, lower, increase, reduce",
    "delete": "delete, remove, get rid of, drop, erase, destroy, discard, clear, purge, wipe, clean up, "
    "revoke, kick, throw, take off, take back, take down, detach, unlink, cancel, end, stop, "
    "leave, turn off, disable",
    "other": "run, trigger, kick off, start, stop, cancel, abort, end, retry, resend, send, ask, pause, "
    "resume, shut down, turn on, turn off, sync, approve, reject, accept, decline, confirm",
}
"""The words that start a query, by the action that they ask for."""

ALSO_NOUNS = (
    "issue, file, report, log, record, build, book, place, schedule, post, check, run, view, share, fix, open"
)
"""Words that are verbs in `file a bug`, but not in `file contents` or `open issues`."""

WRITTEN_AS: dict[Action, str] = {
    "read": "get, list, retrieve, return, fetch",
    "create": "create, add",
    "update": "update, set, edit, modify",
    "delete": "delete, remove",
    "other": "",
}

ALIKE = """
repo, repository
org, organization, organisation
pr, pull request, merge request
config, configuration, setting, preference
env, environment
var, variable
app, application
auth, authentication, authorization
admin, administrator
info, information, detail
stats, statistics, metrics
doc, document, documentation
db, database
msg, message
dm, direct message
id, identifier
dir, directory, folder
dep, dependency
pic, picture, photo, image
email, mail, e mail
hook, webhook
licence, license
sbom, bill of materials
2fa, mfa, two factor
cancel, abort
retry, rerun, re run, run again, try again
resend, redeliver, send again
enable, activate, turn on, switch on
disable, deactivate, turn off, switch off
log in, login, sign in
log out, logout, sign out
"""
"""Synonyms, with one group on each line."""

NEAR = """
bug, ticket, defect, problem, task, todo: issue, ticket, task
note, remark, reply, respond, feedback: comment, message, reply
say, said, tell, text, chat: message, comment
channel, room, thread, chat: conversation, channel
tag, label, category, categorize: label, tag, category
who, people, person, someone, somebody, anyone, everyone: user, member
profile, account: user, account, profile
buyer, client, shopper, subscriber: customer
employee, staff, colleague, teammate, coworker: member, user
group, team: team, group
company, workspace, tenant: organization, team
project, codebase, library: repository, package, project
my, me, mine, myself, am i, i have, do i: authenticated, current, me, self, viewer
logged in, signed in, whoami: authenticated, identity, current
join, belong: membership, member
responsible, owner, delegate: assign, assignee, owner
access, permission, rights, role, privilege: permission, access, role, collaborator
ban, blacklist, mute: block, suspend
kick, throw out, expel: remove, kick, member
find, look for, look up, locate, where: search, lookup
latest, newest, most recent, last: latest
new, fresh: create
history, recent, timeline: history, event, activity, log
diff, difference, between, versus: compare, diff
copy, duplicate, clone: copy, fork, clone, duplicate
original, source, parent: upstream, parent, source
sync, synchronize, up to date, refresh, catch up: sync, update, refresh
hand over, give away, move: transfer, move
rename, retitle: rename, name
publish, ship, version, changelog: release, publish, version
attach, attachment, upload: upload, attach, asset, attachment
file, binary, pdf, document: file, content, asset
zip, tar, tarball: archive, zip, tar
run, kick off, trigger, launch, invoke, execute, by hand, manually: trigger, dispatch, run, start
stop, halt, shut down, end, kill, terminate: stop, cancel, terminate
pause, snooze, hold: pause, suspend, snooze
resume, undo, bring back, recover: restore, resume
close, reopen, finish, complete, done: close, state, status
mark, pass, fail, succeed, successful, progress: status, state
approve, sign off, reject: review, approve
ask: request
combine, land: merge
ci, pipeline, build: workflow, pipeline, build, job
callback, notify: webhook
watch, follow, subscribe, unsubscribe, unwatch: subscription, watch, follow
like, thumbs up, thumbs down, emoji, upvote, react: reaction, vote, like
favorite, favourite, bookmark: star, favorite, bookmark
password, credential, api key: secret, credential, token, key
finding, warning, alarm, vulnerable, vulnerability, leak: alert, vulnerability, finding
require, enforce, protect, prevent, forbid, restrict: protection, rule, policy, restriction, lock
visit, visitor, traffic, hits: view, traffic
quota, throttle, allowance, remaining, left: limit, quota, remaining
spend, spent, cost, bill, expense, consume: billing, usage, invoice, cost
license, seat: seat, license
pay, payment, charge, collect: payment, charge, capture
money, funds, cash: balance, funds, amount
reimburse, pay back: refund
discount, voucher, promo: coupon, discount, promotion
buy, purchase: order, purchase
goods, merchandise, article: product, item
stock: inventory
next, future: upcoming, next
later, postpone, defer: schedule
online, away, available: presence, status, availability
link, url: link, url, permalink
unlink, disconnect: detach, disconnect
child, nested, subtask: sub, child
container, image, artifact: package, image, container, artifact
branch: branch, ref, reference
meeting, appointment: event, meeting, booking
vm, server, machine: instance, machine, server
"""
"""Related words. A query's word before the colon may match a document's word after it."""
