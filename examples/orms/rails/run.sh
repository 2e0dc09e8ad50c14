#!/usr/bin/env bash
exec ruby app.rb
