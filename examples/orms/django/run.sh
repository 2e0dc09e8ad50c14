#!/usr/bin/env bash
set -euo pipefail
export DJANGO_SETTINGS_MODULE=settings

python -m django makemigrations shop
cp 0002_hellpk.py shop/migrations
python -m django migrate
python -m django migrate shop 0001
python -m django migrate
python app.py
python -m django makemigrations --check
