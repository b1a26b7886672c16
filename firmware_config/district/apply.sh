#!/bin/sh
# Gives a running cluster exactly the logins in this folder. Run it as root on any one node.
set -eu
cd "$(dirname "$0")"

# An import removes nothing. Deleting a login also closes its connections.
present=$(rabbitmqctl list_users --silent)
printf '%s\n' "$present" | cut -f 1 | grep -E '^(guest|CN=.*,OU=.*,O=.*)$' | grep -vxFf logins.txt |
  while read -r login; do
    rabbitmqctl delete_user "$login" </dev/null
  done
rabbitmqctl import_definitions <definitions.json
